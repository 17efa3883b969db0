# Three regions on one machine, in front of a sample origin:  docker compose up --build --wait
# Needs Docker Engine 26 or later.
name: vipeer

x-vipeer: &vipeer
  image: vipeer
  pull_policy: never
  working_dir: /etc/vipeer
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *vipeer
  depends_on:
    admin: {condition: service_completed_successfully}
  restart: unless-stopped
  stop_grace_period: 60s
  logging: {driver: local}
  healthcheck:
    test: [CMD, wget, -qO-, "http://127.0.0.1:9101/readyz"]
    interval: 5s
    start_period: 30s

services:
  # Makes missing keys, and ends. It alone sees the authority and the token, so
  # orders go through it:  docker compose run --rm admin status --fleet fleet.yaml
  admin:
    <<: *vipeer
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: [init, fleet.yaml]
    volumes: [".:/etc/vipeer:ro", "state:/var/lib/vipeer"]

  paris:
    <<: *node
    command: [serve, fleet.yaml, --node, paris]
    ports: ["127.0.0.1:8081:8080", "127.0.0.1:9101:9101"]
    volumes:
      - .:/etc/vipeer:ro
      - {type: volume, source: state, target: /var/lib/vipeer/paris, volume: {subpath: paris, nocopy: true}}

  lyon:
    <<: *node
    command: [serve, fleet.yaml, --node, lyon]
    ports: ["127.0.0.1:8082:8080"]
    volumes:
      - .:/etc/vipeer:ro
      - {type: volume, source: state, target: /var/lib/vipeer/lyon, volume: {subpath: lyon, nocopy: true}}

  nice:
    <<: *node
    command: [serve, fleet.yaml, --node, nice]
    ports: ["127.0.0.1:8083:8080"]
    volumes:
      - .:/etc/vipeer:ro
      - {type: volume, source: state, target: /var/lib/vipeer/nice, volume: {subpath: nice, nocopy: true}}

  origin:
    image: nginx:1.28-alpine
    restart: unless-stopped
    volumes: ["../../internal/demo/sample/clip:/usr/share/nginx/html/film:ro"]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["../monitoring:/etc/prometheus:ro", "metrics:/prometheus"]

volumes:
  state:
  metrics:
