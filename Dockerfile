FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION="$VERSION"

FROM debian:bookworm-slim
# Dolt's git remotes run git, and the health check runs curl.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 10001 --create-home --home-dir /var/lib/scopememory scopememory \
 && install -d -o scopememory /transfer
COPY --from=build /src/bin/smctl /usr/local/bin/smctl
USER scopememory
WORKDIR /var/lib/scopememory
VOLUME /var/lib/scopememory
EXPOSE 7420
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:7420/healthz"]
ENTRYPOINT ["smctl"]
CMD ["serve", "--listen", "0.0.0.0:7420", "--url", "http://localhost:7420", "--json"]
