# A real PostgreSQL, for tests/rigs/ and the store's benchmark.
.PHONY: postgres bench-store
setup-rigs: postgres
bench: bench-store

bench-store: setup-test release postgres ## Time fetching and saving a login in each database
	$(BENCH) benches/store.mjs $(ARGS)

postgres:
	@$(INSTALL) conda $@ postgresql=17
