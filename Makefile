# Dolt's SQL engine needs this tag to build without ICU.
TAGS    := gms_pure_go
GO      ?= go
PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BUILD   := -tags $(TAGS) -ldflags '-s -X main.version=$(VERSION)'
TOOLS   := $(CURDIR)/.tools

.PHONY: bench build install demo test lint

build:
	$(GO) build $(BUILD) -o bin/smctl ./cmd/smctl

install: build
	install -d $(PREFIX)/bin
	install bin/smctl $(PREFIX)/bin/smctl

demo: build
	bin/smctl demo

test:
	$(GO) test -tags $(TAGS) -ldflags -s -vet=off ./...

# Choose with, for example: make bench BENCH='-rows decision -scale 0.1'
bench: build
	cd bench && $(GO) run -tags $(TAGS) -ldflags -s . $(BENCH)

lint: $(TOOLS)/golangci-lint
	$(GO) vet -tags $(TAGS) ./...
	$(TOOLS)/golangci-lint run ./...

$(TOOLS)/golangci-lint:
	GOBIN=$(TOOLS) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
