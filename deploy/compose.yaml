# The full stack. docs/operations.md says how to start it.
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
      SMCTL_ALLOW_PLAINTEXT: dolt:3306,memgraph:7687,qdrant:6334
      GOMEMLIMIT: 1500MiB
    ports:
      - 127.0.0.1:7420:7420
    volumes:
      - repository:/var/lib/scopememory
      - transfer:/transfer
    mem_limit: 2g
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    depends_on:
      dolt:
        condition: service_healthy

  dolt:
    build:
      context: ..
      target: dolt
    environment:
      DOLT_ROOT_HOST: "%"
      DOLT_ROOT_PASSWORD: ${DOLT_ROOT_PASSWORD:?}
    volumes:
      - dolt:/var/lib/dolt
      - transfer:/transfer
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  repository:
  dolt:
  transfer:
