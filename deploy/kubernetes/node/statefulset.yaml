# One node. Each region's folder gives it its name, its keys and its zone.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: vipeer}
spec:
  serviceName: vipeer
  replicas: 1
  # Or a new image would restart all regions at once. Delete the pods one by one.
  updateStrategy: {type: OnDelete}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: vipeer
          image: vipeer
          # Keys and store share a folder. With links, a reload finds the Secret's latest keys.
          command:
            - sh
            - -ec
            - |
              mkdir -p "state/$NODE"
              ln -sf /keys/* "state/$NODE"
              exec vipeer serve fleet.yaml --node "$NODE" --log-format json
          workingDir: /etc/vipeer
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/instance']"}
          ports:
            - {name: http, containerPort: 8080}
            - {name: quic, containerPort: 7001, protocol: UDP}
            - {name: tls, containerPort: 7001}
            - {name: admin, containerPort: 9101}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            timeoutSeconds: 5
          resources:
            # No limit: the page cache that holds the store's hot chunks would count towards it.
            requests: {cpu: "1", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: fleet, mountPath: /etc/vipeer, readOnly: true}
            - {name: state, mountPath: /etc/vipeer/state}
            - {name: keys, mountPath: /keys, readOnly: true}
      volumes:
        - name: fleet
          configMap: {name: fleet}
        - name: keys
          secret: {secretName: keys, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
