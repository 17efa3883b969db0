# What the nodes share. Each one's own is in node/.
apiVersion: v1
kind: Service
metadata: {name: vipeer}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # A node is ready only once it has links.
  selector: {app.kubernetes.io/name: vipeer}
  ports:
    - {name: admin, port: 9101}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: vipeer}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: vipeer}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: vipeer}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: vipeer}
  ingress:
    - ports: [{port: 8080}]
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: vipeer}
      ports: [{port: 7001, protocol: UDP}, {port: 7001}, {port: 9101}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 9101}]
