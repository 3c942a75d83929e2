# Four shards on three replicas, with SCRAM over TLS, Avro, a lookup table, reads and the Prometheus Operator.
brokers: [kafka-0.kafka:9093, kafka-1.kafka:9093]
inputTopic: orders
shards: 4
replicas: 3

settings:
  SASL_MECHANISM: SCRAM-SHA-512
  SASL_USERNAME: tidemark
  FORMAT: avro
  TIME_FIELD: created_at
  LOOKUP: file:/lookup/shops.json on shop_id as shop
  KEY_FIELDS: shop.region
  WINDOW_SIZE: 5m
  AGGREGATES: [count, sum(amount)]
  MAX_FUTURE: off

files:
  SASL_PASSWORD_FILE: {secret: kafka-user, key: password}
  TLS_CA_FILE: {secret: kafka-ca, key: ca.crt}
  SCHEMA_FILE: {configMap: schemas, key: order.avsc}
  READ_TOKEN_FILE: {secret: tidemark-reads, key: token}

reads:
  enabled: true

lookupConfigMap: shops

serviceMonitor:
  enabled: true
prometheusRule:
  enabled: true
