# tidemark as a native sidecar (Kubernetes 1.29 or later). The pods' sidecars
# are one application: one works, and the others keep a copy of its windows.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  # A new sidecar needs time to get its copy before the next pod goes. Raise this for a large state.
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: shop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9310"
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault

      initContainers:
        - name: tidemark
          image: tidemark:dev # built from deploy/Dockerfile
          restartPolicy: Always # makes it a sidecar
          # It has no probe, on purpose. A startup probe would hold the application
          # back, a readiness probe would take the pod out of its Service whenever
          # Kafka is away, and so would the restart that a liveness probe causes.
          env:
            # An exit would do the same, so after a failure it stays up and says why.
            - name: TIDEMARK_EXIT_ON_FAILURE
              value: "false"
            - name: TIDEMARK_BROKERS
              value: kafka:9092
            - name: TIDEMARK_INPUT_TOPIC
              value: orders
            - name: TIDEMARK_TIME_FIELD
              value: ts
            - name: TIDEMARK_AGGREGATES
              value: count, sum(amount)
            # The application asks its own pod: curl 'localhost:9311/windows?key=north'
            - name: TIDEMARK_READ_ADDR
              value: 127.0.0.1:9311
          ports:
            - name: tidemark
              containerPort: 9310
          resources:
            # MAX_STATE follows the limit. A copy needs as much as the one at work.
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]

      containers:
        - name: shop
          image: registry.k8s.io/pause:3.10 # your application
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
