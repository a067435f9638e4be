.PHONY: bench-apply bench-apply-full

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
	$(LAB) apply --loads=insert,insert-10x --no-native
