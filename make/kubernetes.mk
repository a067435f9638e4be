# The chart, installed into a real Kubernetes control plane. `make test-full` runs that test too.
.PHONY: setup-kubernetes test-kubernetes

setup-kubernetes:
	@scripts/setup.sh kubernetes

test-full: setup-kubernetes

# The test cache cannot see the files that helm reads.
test-kubernetes: setup setup-kubernetes
	TRUELAG_FULL=1 go test -count=1 ./deploy/helm
