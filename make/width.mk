.PHONY: bench-width

bench: bench-width

bench-width: setup
	$(LAB) width
