resources: [statefulset.yaml, service.yaml]
labels:
  - {pairs: {app.kubernetes.io/name: vipeer}, includeSelectors: true}
