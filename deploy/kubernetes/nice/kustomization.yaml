resources: [../node]
nameSuffix: -nice
labels:
  - {pairs: {app.kubernetes.io/instance: nice}, includeSelectors: true}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: vipeer}
      spec:
        template:
          spec:
            nodeSelector: {topology.kubernetes.io/zone: nice}
            volumes: [{name: keys, secret: {secretName: keys-nice}}]
