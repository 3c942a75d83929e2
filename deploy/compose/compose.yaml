# Kafka, a sample producer, tidemark and Prometheus, for a trial. From the repository's root:
#   docker compose -f deploy/compose/compose.yaml up --build
name: tidemark

services:
  tidemark:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    # No depends_on: it waits for the broker and the topic by itself.
    environment:
      TIDEMARK_BROKERS: kafka:19092
      TIDEMARK_INPUT_TOPIC: orders
      TIDEMARK_TIME_FIELD: ts
      TIDEMARK_KEY_FIELDS: region
      TIDEMARK_WINDOW_SIZE: 10s
      TIDEMARK_MAX_OUT_OF_ORDERNESS: 3s
      TIDEMARK_AGGREGATES: count, sum(amount), p99(amount)
      # curl -H 'Authorization: Bearer trial' 'localhost:9311/windows?key=asia'
      TIDEMARK_READ_ADDR: :9311
      TIDEMARK_READ_TOKEN: ${TIDEMARK_READ_TOKEN:-trial}
    ports: ["127.0.0.1:9310:9310", "127.0.0.1:9311:9311"]
    mem_limit: 256m
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  kafka:
    image: &kafka apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,COMPOSE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,COMPOSE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,COMPOSE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: COMPOSE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # Groups and transactions want three brokers unless told otherwise.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  producer:
    image: *kafka
    init: true
    depends_on: [kafka]
    volumes: ["./orders.sh:/orders.sh:ro"]
    entrypoint:
      - bash
      - -c
      - |
        cd /opt/kafka/bin
        until ./kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists --topic orders --partitions 3; do sleep 2; done
        bash /orders.sh | ./kafka-console-producer.sh --bootstrap-server kafka:19092 --topic orders --property parse.key=true

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/tidemark/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
