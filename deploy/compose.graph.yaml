# Memgraph and Qdrant, for `smctl serve --memgraph … --qdrant …`. See docs/graph.md.
# Both hold only copies, which the daemon fills again if a volume is lost.
services:
  memgraph:
    image: memgraph/memgraph:3.4.0
    command: ["--telemetry-enabled=false"]
    environment:
      MEMGRAPH_USER: scopememory
      MEMGRAPH_PASSWORD: ${SMCTL_MEMGRAPH_PASSWORD:?set SMCTL_MEMGRAPH_PASSWORD}
    ports: ["127.0.0.1:7687:7687"]
    volumes: ["memgraph:/var/lib/memgraph"]
    restart: unless-stopped

  qdrant:
    image: qdrant/qdrant:v1.17.1
    environment:
      QDRANT__SERVICE__API_KEY: ${SMCTL_QDRANT_API_KEY:?set SMCTL_QDRANT_API_KEY}
      QDRANT__TELEMETRY_DISABLED: "true"
    ports: ["127.0.0.1:6334:6334"]
    volumes: ["qdrant:/qdrant/storage"]
    restart: unless-stopped

volumes:
  memgraph:
  qdrant:
