PREFIX ?= /usr/local
ARCH := $(shell go env GOARCH)
# The architectures whose installer `make installers`, `make install` and `make dist` bring.
NODE_ARCHES ?= amd64 arm64
# These make a build reproducible. Linting, tests and the lab use the same, so that a package compiles once.
export GOFLAGS := -buildvcs=false -trimpath -gcflags=all=-dwarf=false
export CGO_ENABLED := 0
# FIPS=1 links the frozen version of Go's FIPS 140 module that the toolchain lists as certified.
ifeq ($(FIPS),1)
export GOFIPS140 := v1.0.0
else ifneq ($(filter-out 0,$(FIPS)),)
$(error FIPS is 1 or 0, not $(FIPS))
endif
# GOGC trades the tools' memory for time. It must not reach the programs that are measured.
GO := GOGC=400 go
BUILD := $(GO) build -ldflags='-s -w'
LINT_VERSION := 2.12.2
TOOLS ?= $(HOME)/.cache/kubeferry-tools
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
# Cached findings hold absolute paths. Replayed in another checkout, they miss their nolint comments.
export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache$(CURDIR)
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := $(TOOLS)/apidiff-$(APIDIFF_VERSION)/apidiff
# The commit of the latest release, whose pkg/ API must keep working.
API_RELEASE := 1c6950e881a4c516fe893cbcddc72a126ff28b83
E2E := go test -tags e2e -count=1 -p 1 -v -timeout 4h
INSTALLERS := $(NODE_ARCHES:%=bin/nodeinstall-linux-%)

.PHONY: help build installers install dist lint test e2e e2e-full e2e-vm conformance versions chaos sweep bench demo rehearse generate clean always

help: ## list these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 12

build: bin/bundle bin/nodeinstall-linux-$(ARCH) ## bin/bundle and bin/nodeinstall, for this machine
	ln -sf nodeinstall-linux-$(ARCH) bin/nodeinstall

installers: $(INSTALLERS) ## every platform's installer, which a bundle for that platform carries

bin/bundle: always
	$(BUILD) -o $@ ./cmd/bundle

bin/nodeinstall-linux-%: always
	GOOS=linux GOARCH=$* $(BUILD) -o $@ ./cmd/nodeinstall

install: build $(INSTALLERS) ## both commands, and every platform's installer, under PREFIX
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(PREFIX)/lib/kubeferry"
	install -m 755 bin/bundle bin/nodeinstall "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 $(INSTALLERS) "$(DESTDIR)$(PREFIX)/lib/kubeferry"

dist: $(INSTALLERS) ## reproducible tarballs, deb and rpm packages and their checksums, in dist/; FIPS=1 fills dist/fips/
	NODE_ARCHES="$(NODE_ARCHES)" packaging/dist.sh

$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create -y -q -p $(TOOLS)/golangci-lint-$(LINT_VERSION) -c conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

$(APIDIFF):
	GOBIN=$(dir $@) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

lint: $(LINT) $(APIDIFF) ## go vet and golangci-lint on all code and tests, and pkg/ against the released API
	$(GO) vet -tags e2e,bench,man ./...
	GOGC=400 $(LINT) run
	GOGC=400 $(LINT) run --config .golangci-new.yml --new-from-rev $(API_RELEASE)
	test/api/compare.sh $(APIDIFF) $(API_RELEASE)

# The race detector slows the simulation tenfold, so its full count of histories runs apart.
# It would also pause for a second at the end of each process that renders a chart.
test: ## unit, command and property tests, and the simulation; needs a C compiler, but neither root nor the lab
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO) test -race -timeout 30m ./...
	$(GO) test -timeout 30m -run 'TestSimulation$$' ./pkg/node

e2e: build ## the main claims, on real clusters in the lab (root)
	$(E2E) -short ./test/...

e2e-full: build ## every lab test (root)
	$(E2E) ./test/...

e2e-vm: build ## hosts with a kernel of their own; PROFILE=stock, rhel, ubuntu, arm64, power or policy picks one (root)
	$(MAKE) $(if $(filter arm64,$(or $(PROFILE),arm64)),$(INSTALLERS),build)
	VM=1 $(E2E) -run '(?i)^TestVM$(PROFILE)' ./test/e2e

conformance: build ## upstream's conformance tests, on three lab hosts; FOCUS=regexp picks some (root)
	CONFORMANCE=1 $(E2E) -run TestConformance ./test/e2e

versions: build ## one cluster through every minor of Kubernetes and etcd (root)
	VERSIONS=1 $(E2E) -run TestEveryUpgrade ./test/e2e

chaos: build ## random histories of operations and accidents on real hosts; SEED=n picks one (root)
	for seed in $(or $(SEED),1 2 3 4); do CHAOS=1 SEED=$$seed $(E2E) -run TestChaos ./test/e2e || exit; done

sweep: build ## every kill point, and the upgrade held to its time limits (root)
	SWEEP=1 $(E2E) -run 'Killed|TestUpgrade$$' ./test/e2e

bench: build ## the benchmarks; BENCH=Install picks some (root)
	go test -tags bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 4h ./test/bench

demo: ## build a bundle and install five lab hosts; KEEP=1 leaves them up (root)
	go run ./test/cmd/lab prepare & $(MAKE) build && wait $$!
	go run ./test/cmd/demo

rehearse: build ## install BUNDLE and CLUSTER on throwaway hosts with no route out (root)
	go run ./test/cmd/rehearse "$(BUNDLE)" "$(CLUSTER)"

generate: ## rewrite the schemas and golden files
	go test ./pkg/spec ./pkg/cluster ./pkg/internal/config ./pkg/node/internal/component -update

clean: ## remove what build and dist made
	rm -rf bin dist
