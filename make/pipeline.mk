.PHONY: bench-apply bench-apply-full histories

bench: bench-apply

bench-apply: setup
	$(LAB) apply --variants=rows,sql,relay
	$(LAB) apply --loads=insert --variants=front --no-native
	$(LAB) apply-delay
	$(LAB) apply-memory
	$(LAB) apply-width

# The rest of docs/pipeline-speed.md.
bench-apply-full: bench-apply
	$(LAB) apply --durable
	$(LAB) apply --server=mariadb
	$(LAB) apply --loads=wide,foreign,unique,keyless,tables,distant,cold,group-commit

# `make histories FIRST=17 COUNT=1` plays one history again, by its seed.
FIRST ?= 0
COUNT ?= 2000
# This percentage of them starts with a copy.
COPIES ?= 20

histories: setup
	cd replicator/histories && go test -parallel 3 -timeout 60m -run TestRandomHistories -first $(FIRST) -histories $(COUNT) -copies $(COPIES)
