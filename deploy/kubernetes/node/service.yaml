# For players. Point the host of the node's url at it.
apiVersion: v1
kind: Service
metadata: {name: players}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local # Trackers choose by the viewer's address.
  publishNotReadyAddresses: true # A drained node still serves the players that it has.
  ports:
    - {name: http, port: 80, targetPort: http}
