# The reference network: 8 edges under 2 cores under a PoP, each with room for 1,000
# of 100,000 objects. It makes 160 runs of 2 million requests:
#
#   vipeer sim examples/reference.yaml --out report
#
# For a first look, add --sizes 1 --seeds 2.
version: 1
fleet: {topo: tree, size: 1000MiB}
workload: {kind: zipf, alpha: 0.8, objects: 100000, size: 1MiB, requests: 2000000}
strategies: all   # With repprob:draw=always and repprob:draw=never.
sizes: [0.5, 1, 2, 4]
seeds: 5
warmup: 0.5
