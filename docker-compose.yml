# Three nodes and one etcd member, as a lab. See docs/cluster.md.
#
#   export SKERRY_PASSWORD=$(openssl rand -hex 16) SKERRY_CLUSTER_SECRET=$(openssl rand -hex 16)
#   docker compose up --build --wait
#   PGPASSWORD=$SKERRY_PASSWORD psql -h 127.0.0.1 -p 5454 -U postgres
name: skerry

x-node: &node
  build: .
  user: node
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    etcd: { condition: service_healthy }
  healthcheck:
    test: [CMD, skerry, health]
    interval: 5s
    timeout: 10s
    start_period: 30s
  environment:
    SKERRY_DATA: /data
    SKERRY_HOST: 0.0.0.0
    SKERRY_PORT: "5454"
    SKERRY_ETCD: http://etcd:2379
    SKERRY_PASSWORD: ${SKERRY_PASSWORD:?choose a password for the role postgres}
    SKERRY_CLUSTER_SECRET: ${SKERRY_CLUSTER_SECRET:?choose a secret for the nodes to share}

services:
  etcd:
    build:
      dockerfile_inline: |
        FROM debian:bookworm-slim
        RUN apt-get update && apt-get install -y --no-install-recommends etcd-server etcd-client \
          && rm -rf /var/lib/apt/lists/* && install -d -o etcd -g etcd -m 0700 /data
    user: etcd
    init: true
    restart: unless-stopped
    command:
      - etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --listen-peer-urls=http://127.0.0.1:2380
      - --initial-advertise-peer-urls=http://127.0.0.1:2380
      - --initial-cluster=default=http://127.0.0.1:2380
      - --auto-compaction-retention=1h
    environment:
      # Debian's etcd 3.4 will not start on Arm without this, and ignores it elsewhere.
      ETCD_UNSUPPORTED_ARCH: arm64
    healthcheck:
      test: [CMD, etcdctl, --endpoints=http://127.0.0.1:2379, endpoint, health]
      interval: 2s
      retries: 15
    volumes: [etcd:/data]

  n1:
    <<: *node
    command: [serve, --node=n1, --advertise=n1:5455]
    ports: ["127.0.0.1:5454:5454"]
    volumes: [n1:/data]

  n2:
    <<: *node
    command: [serve, --node=n2, --advertise=n2:5455]
    ports: ["127.0.0.1:5455:5454"]
    volumes: [n2:/data]

  n3:
    <<: *node
    command: [serve, --node=n3, --advertise=n3:5455]
    ports: ["127.0.0.1:5456:5454"]
    volumes: [n3:/data]

volumes:
  etcd:
  n1:
  n2:
  n3:
