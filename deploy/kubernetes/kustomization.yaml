# The keys are Secrets that you make first; see docs/deploying.md.
namespace: vipeer
resources: [namespace.yaml, nats.yaml, nodes.yaml, paris, lyon, nice]
images:
  - {name: vipeer, newName: vipeer, newTag: latest} # Where you have pushed it.
configMapGenerator:
  # With a fixed name, a change restarts nothing. `vipeer reload` applies it.
  - {name: fleet, files: [fleet.yaml], options: {disableNameSuffixHash: true}}
