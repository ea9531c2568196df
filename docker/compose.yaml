# Kafka, PostgreSQL and the agent on one machine, reachable from that machine alone.
#   export ODDFRAME_TOKEN=$(openssl rand -hex 16) POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f docker/compose.yaml up --build
#   oddframe send IMAGES --kafka localhost:9092 --topic frames --source gate
name: oddframe

services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_MESSAGE_MAX_BYTES: 33554432
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      # The agent creates no topic, so the broker is healthy once this one exists.
      test:
        - CMD-SHELL
        - >-
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:19092
          --create --if-not-exists --topic frames --partitions 6
      interval: 5m
      start_period: 2m
      start_interval: 5s
      timeout: 30s

  postgres:
    image: postgres:17
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: oddframe
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "oddframe"]
      interval: 5s

  agent:
    build: { context: .., dockerfile: docker/Dockerfile, target: cpu }
    command: ["run", "--config", "/etc/oddframe/oddframe.toml"]
    init: true
    restart: unless-stopped
    stop_grace_period: 1m
    ports: ["127.0.0.1:8000:8000"]
    # The folder, not the file, so that the agent sees a file that an editor has replaced.
    volumes: ["../config:/etc/oddframe:ro"]
    environment:
      ODDFRAME_KAFKA: kafka:19092
      ODDFRAME_DB: postgresql://oddframe@postgres/oddframe
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      ODDFRAME_HOST: 0.0.0.0
      ODDFRAME_PORT: 8000
      ODDFRAME_TOKEN: ${ODDFRAME_TOKEN:?set ODDFRAME_TOKEN}
    depends_on:
      kafka: { condition: service_healthy }
      postgres: { condition: service_healthy }

volumes:
  kafka:
  postgres:
