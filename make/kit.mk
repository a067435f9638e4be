# The monitoring mixin and the release packages. Their build tools live in a module of their own.
TOOL := go tool -modfile=tools/go.mod
JSONNET_SOURCES := $(wildcard mixins/*sonnet mixins/dashboards/*sonnet)

.PHONY: mixins test-tools dist

mixins: ## Regenerate the alert rules, routing and dashboards from mixins/
	$(TOOL) jsonnetfmt --in-place $(JSONNET_SOURCES)
	$(TOOL) jsonnet --string --create-output-dirs --multi . mixins/generate.jsonnet

test: test-tools
test-tools:
	go -C tools test ./...
