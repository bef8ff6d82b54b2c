# A real PostgreSQL, for tests/rigs/.
.PHONY: postgres
setup-rigs: postgres

postgres:
	@$(INSTALL) conda $@ postgresql=17
