# The monitoring mixin, the release packages and the benchmarks of diagnosis.
# The build tools live in a module of their own, so that truelag does not depend on them.
TOOL := go tool -modfile=tools/go.mod
JSONNET_SOURCES := $(wildcard mixins/*sonnet mixins/dashboards/*sonnet)
DIST ?= dist
ARCHES ?= amd64 arm64

.PHONY: mixins test-tools lint-tools dist bench-inspect bench-advice FORCE

mixins:
	$(TOOL) jsonnetfmt --in-place $(JSONNET_SOURCES)
	$(TOOL) jsonnet --string --create-output-dirs --multi . mixins/generate.jsonnet

# The test cache cannot see the files outside its module that these tests read.
test test-full: test-tools
test-tools:
	go -C tools test -count=1 ./...

lint: lint-tools
lint-tools: setup
	$(TOOL) jsonnetfmt --test $(JSONNET_SOURCES) || { echo 'jsonnet is not formatted; run: make mixins' >&2; exit 1; }
	cd tools && $(GOLANGCI_LINT) run ./...

$(DIST)/linux-%/truelag: FORCE
	CGO_ENABLED=0 GOOS=linux GOARCH=$* go build -trimpath -ldflags '$(LDFLAGS)' -o $@ ./cmd/truelag

dist: $(ARCHES:%=$(DIST)/linux-%/truelag)
	rm -f $(DIST)/*.deb $(DIST)/*.rpm
	for arch in $(ARCHES); do for format in deb rpm; do \
	  ARCH=$$arch BINARY=$(DIST)/linux-$$arch/truelag PACKAGE_VERSION=$(VERSION) \
	    $(TOOL) nfpm package --config deploy/linux/nfpm.yaml --packager $$format --target $(DIST) || exit; \
	done; done
	cd $(DIST) && sha256sum linux-*/truelag *.deb *.rpm > SHA256SUMS

bench: bench-inspect bench-advice

bench-inspect: setup
	$(LAB) inspect

bench-advice: setup
	$(LAB) advice
