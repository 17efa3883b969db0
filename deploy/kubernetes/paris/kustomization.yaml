resources: [../node]
nameSuffix: -paris
labels:
  - {pairs: {app.kubernetes.io/instance: paris}, includeSelectors: true}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: vipeer}
      spec:
        template:
          spec:
            nodeSelector: {topology.kubernetes.io/zone: paris}
            volumes: [{name: keys, secret: {secretName: keys-paris}}]
