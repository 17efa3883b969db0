# Put in your origin, and for each node its viewers and the public name of its Service.
control:
  - nats://nats-1.nats.vipeer.svc.cluster.local:4222
  - nats://nats-2.nats.vipeer.svc.cluster.local:4222
  - nats://nats-3.nats.vipeer.svc.cluster.local:4222

services:
  - {name: video, path: /video/, origins: [https://cdn.example.net/video/]}

nodes:
  - &node
    name: paris
    roles: [pop, planner, tracker, edge]
    url: http://paris.tv.example.net
    clients: [192.0.2.0/24]
    advertise: vipeer-paris-0.vipeer:7001
    # The rest must agree with node/statefulset.yaml.
    http: 0.0.0.0:8080
    peer: 0.0.0.0:7001
    admin: 0.0.0.0:9101
    ram: 1GiB
    disk: 90GiB
  - <<: *node
    name: lyon
    roles: [pop, planner, tracker, edge]
    url: http://lyon.tv.example.net
    clients: [198.51.100.0/24]
    advertise: vipeer-lyon-0.vipeer:7001
  - <<: *node
    name: nice
    roles: [tracker, edge]
    url: http://nice.tv.example.net
    clients: [203.0.113.0/24]
    advertise: vipeer-nice-0.vipeer:7001
