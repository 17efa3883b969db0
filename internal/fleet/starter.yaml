# A ViPeeR fleet. As it stands, it runs on one machine: `vipeer serve FILE`.
# To spread it out, put in the machines' addresses and start each node on its
# own with `vipeer serve FILE --node NAME`. `vipeer check FILE` finds mistakes.
version: 1
state: state                # Keys and stored video, relative to this file.
control: 127.0.0.1:4222     # For purges, drains and status. It runs in the planner.

services:                   # No other server is ever contacted.
  - name: video
    path: /                 # Where players find it.
    origins: [http://127.0.0.1:9000/]

nodes:
  - name: central
    roles: [pop, tracker, planner]   # Fetches from the origins; gives out manifests.
    http: 127.0.0.1:8080    # For players.
    peer: 127.0.0.1:7001    # For other nodes.
    admin: 127.0.0.1:9101   # /metrics, /healthz, /readyz and the API.
    ram: 256MiB
    # disk: 100GiB          # Without it, the node stores what fits in ram.

  - name: regional
    roles: [core]
    peer: 127.0.0.1:7002
    admin: 127.0.0.1:9102
    ram: 256MiB

  - name: local
    roles: [edge]
    http: 127.0.0.1:8081
    peer: 127.0.0.1:7003
    admin: 127.0.0.1:9103
    clients: [127.0.0.0/8]  # The viewers that the tracker sends here.
    ram: 256MiB

links:
  - {between: [central, regional], cost: 10}
  - {between: [regional, local], cost: 3, transport: quic}   # Or tls.
