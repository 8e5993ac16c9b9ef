apiVersion: apps/v1
kind: Deployment
metadata:
  name: rowcast
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: rowcast
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rowcast
    spec:
      automountServiceAccountToken: false
      # A Service named mysql would otherwise add MYSQL_ variables, which connectors may read.
      enableServiceLinks: false
      # rowcast takes at most 15 s to stop.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rowcast
      containers:
        - name: rowcast
          image: rowcast
          imagePullPolicy: IfNotPresent
          args: [--log-format, json, worker, /etc/rowcast/worker.properties]
          envFrom:
            # Create this Secret yourself, with the keys REST_TOKEN and MYSQL_PASSWORD.
            - secretRef:
                name: rowcast
          ports:
            - name: http
              containerPort: 8083
          startupProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          # This probe avoids /health, which fails while Kafka is down. A restart would not fix that.
          livenessProbe:
            tcpSocket:
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          # Memory grows with the number of connectors and with the largest row.
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/rowcast
              readOnly: true
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: config
          configMap:
            name: rowcast
        # This volume is on disk and has no size limit, because a resync sorts a whole table's keys here.
        - name: tmp
          emptyDir: {}
