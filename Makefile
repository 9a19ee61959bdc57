# `make help` lists the targets.
PREFIX ?= /usr/local
ARCH := $(shell go env GOARCH)
# These flags make a build reproducible, and match the lab's so that the two share a cache.
BUILD := CGO_ENABLED=0 go build -buildvcs=false -trimpath -gcflags=all=-dwarf=false -ldflags='-s -w'

.PHONY: build
build: ## bin/bundle and bin/nodeinstall, for this machine
	$(BUILD) -o bin/ ./cmd/bundle
	GOOS=linux $(BUILD) -o bin/nodeinstall-linux-$(ARCH) ./cmd/nodeinstall
	ln -sf nodeinstall-linux-$(ARCH) bin/nodeinstall
