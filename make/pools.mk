# The benchmarks of /health and /wait.
.PHONY: bench-pools bench-haproxy bench-wait bench-health

bench: bench-pools

bench-pools: bench-haproxy bench-wait bench-health

bench-haproxy: setup
	$(LAB) haproxy

bench-wait: setup
	$(LAB) wait

bench-health: setup
	$(LAB) health
