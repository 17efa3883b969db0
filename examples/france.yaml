# Viewers in 13 French regions watch short titles. The busiest link, from Paris to
# Créteil, fails for a while. The same file suits the simulator and the lab:
#
#   vipeer sim examples/france.yaml --out report
#   vipeer lab examples/france.yaml --sizes 1 --seeds 1 --out lab-report
version: 1
fleet: {topo: france, size: 16MiB, rate: 100Mbit}
workload:
  kind: sessions
  duration: 2m
  requests: 2000
  catalogue: 3      # Times what the fleet stores.
  segments: 15
  segment: 2s
  bitrates: [400kbit, 800kbit, 1600kbit]
strategies: [repprob, lce]
sizes: [0.5, 1, 2]
seeds: 10
warmup: 0.5
failures:
  - {at: 80s, for: 20s, link: [paris, creteil]}
lab: {duration: 2m, viewers: 64}
