.PHONY: bench-copy

bench: bench-copy

bench-copy: setup
	$(LAB) copy
