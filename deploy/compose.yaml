# The full stack. Put three passwords of your own in deploy/.env, as DOLT_ROOT_PASSWORD,
# SMCTL_MEMGRAPH_PASSWORD and SMCTL_QDRANT_API_KEY. Then, in this folder:
#
#   docker compose run --rm smctl init
#   docker compose run --rm smctl move --via file:///transfer/move
#   docker compose up -d
#   docker compose exec smctl smctl console
name: scopememory

include:
  - compose.graph.yaml

services:
  smctl:
    build: ..
    command:
      - serve
      - --json
      - --listen=0.0.0.0:7420
      - --url=http://localhost:7420
      - --memgraph=bolt://memgraph:7687
      - --memgraph-user=scopememory
      - --qdrant=qdrant:6334
    environment:
      SMCTL_DSN: root:${DOLT_ROOT_PASSWORD:?}@tcp(dolt:3306)/
      SMCTL_MEMGRAPH_PASSWORD: ${SMCTL_MEMGRAPH_PASSWORD:?}
      SMCTL_QDRANT_API_KEY: ${SMCTL_QDRANT_API_KEY:?}
      GOMEMLIMIT: 1500MiB
    ports:
      - 127.0.0.1:7420:7420
    volumes:
      - repository:/var/lib/scopememory
      - transfer:/transfer
    mem_limit: 2g
    restart: unless-stopped
    depends_on:
      dolt:
        condition: service_healthy

  dolt:
    image: dolthub/dolt-sql-server:2.2.0
    environment:
      DOLT_ROOT_HOST: "%"
      DOLT_ROOT_PASSWORD: ${DOLT_ROOT_PASSWORD:?}
      DOLT_DISABLE_EVENT_FLUSH: "1"
    volumes:
      - dolt:/var/lib/dolt
      - transfer:/transfer
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/3306"]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  repository:
  dolt:
  transfer:
