resources: [../node]
nameSuffix: -lyon
labels:
  - {pairs: {app.kubernetes.io/instance: lyon}, includeSelectors: true}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: vipeer}
      spec:
        template:
          spec:
            nodeSelector: {topology.kubernetes.io/zone: lyon}
            volumes: [{name: keys, secret: {secretName: keys-lyon}}]
