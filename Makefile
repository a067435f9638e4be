CACHE := $(or $(TRUELAG_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/truelag)
GOLANGCI_LINT := $(CACHE)/conda/tools/bin/golangci-lint
# The linter's cache holds absolute paths. If two checkouts shared it, one would be shown findings in the other's files.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint
LAB := go run ./cmd/lab
# The property tests draw the same cases at each run. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null | sed 's/^v//' | grep . || echo 0.0.0)
LDFLAGS := -s -w -X github.com/prometheus/common/version.Version=$(VERSION)

.PHONY: build demo setup test test-full simulate lint bench bench-lag soak

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/truelag ./cmd/truelag

demo:
	@scripts/setup.sh demo
	@$(LAB) demo

setup:
	@scripts/setup.sh test

# Most tests spend their time waiting for lag to build up, so more run at once than there are cores.
test: setup
	go test -race -p 2 -parallel 4 -timeout 20m ./...
	go test ./internal/sim -run DrawnHistories -histories 10000

test-full: setup
	TRUELAG_FULL=1 go test -race -p 1 -parallel 4 -timeout 120m ./...

simulate:
	go test ./internal/sim -run DrawnHistories -histories 1000000 -timeout 0

lint: setup
	go vet ./...
	$(GOLANGCI_LINT) run ./...

# Benchmarks need the machine to themselves.
.NOTPARALLEL:
bench: bench-lag

bench-lag: setup
	$(LAB) lag
	$(LAB) cost
	$(LAB) throttle

soak: setup
	$(LAB) soak

include $(wildcard make/*.mk)
