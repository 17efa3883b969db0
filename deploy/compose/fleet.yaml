# The fleet of compose.yaml. Hosts are the names of its services.
state: /var/lib/vipeer
control: paris:4222

services:
  - {name: video, path: /video/, origins: [http://origin/], default_ttl: 1h}

nodes:
  - &node
    name: paris
    roles: [pop, planner, tracker, edge]
    http: 0.0.0.0:8080
    url: http://127.0.0.1:8081   # Where compose.yaml publishes it.
    peer: 0.0.0.0:7001
    advertise: paris:7001
    admin: 0.0.0.0:9101
    disk: 2GiB
  - {<<: *node, name: lyon, roles: [tracker, edge], url: "http://127.0.0.1:8082", advertise: "lyon:7001"}
  - {<<: *node, name: nice, roles: [tracker, edge], url: "http://127.0.0.1:8083", advertise: "nice:7001"}
