# A real Kubernetes API server and buildah, for tests/rigs/ and the hub's benchmark.
.PHONY: kubernetes buildah bench-hub
setup-rigs: kubernetes buildah
bench: bench-hub

bench-hub: setup-test release kubernetes ## Time the hub and the dashboard with 1,000 sidecars
	$(BENCH) benches/hub.mjs $(ARGS)
	$(BENCH) benches/hub-sidecar.mjs

kubernetes:
	@$(INSTALL) conda $@ kubernetes-server=1.34 kubernetes-client=1.34 etcd

buildah:
	@$(INSTALL) apt $@ buildah
