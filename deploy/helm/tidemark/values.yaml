# Required. Each is a string or a list.
brokers: ""
inputTopic: ""

# Any other setting, with or without the TIDEMARK_ prefix.
settings: {}
#   TIME_FIELD: ts
#   WINDOW_SIZE: 5m
#   AGGREGATES: [count, sum(amount)]

# Settings that name a file, each from a key of an existing Secret or ConfigMap.
# Passwords and tokens go here. A rotated one is picked up without a restart.
files: {}
#   SASL_PASSWORD_FILE: {secret: kafka-user, key: password}
#   TLS_CA_FILE: {secret: kafka-ca, key: ca.crt}
#   SCHEMA_FILE: {configMap: schemas, key: order.avsc}

# An existing ConfigMap whose keys appear under /lookup, for tables such as
# LOOKUP: file:/lookup/shops.json on shop_id as shop. A change needs no restart.
lookupConfigMap: ""

# Lets applications ask any replica for a key's open windows, on port 9311 of the
# Service <name>-reads. It needs a token: set files.READ_TOKEN_FILE.
reads:
  enabled: false

# Replicas share the shards, and each shard has a warm copy on another replica. A new
# pod is ready once its copies have caught up, so a rolling restart pauses results for
# a moment only. To change the number of shards, run `tidemark rebuild`.
replicas: 2
shards: 1

image:
  repository: tidemark # built from deploy/Dockerfile
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# MAX_STATE follows the memory limit. It should hold a replica's own shards and its copies.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 256Mi}

# One replica may be evicted at a time.
podDisruptionBudget:
  enabled: true

# These two need the Prometheus Operator. The rules cover every application
# that Prometheus sees, so enable them in one release only.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

serviceAccount:
  annotations: {} # such as a cloud role

# OpenShift picks the user itself: set runAsUser, runAsGroup and fsGroup to null there.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

extraEnv: [] # as in a container's env
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
