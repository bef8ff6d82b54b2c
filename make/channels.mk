# A real ntfy server, nginx and the tools for a network namespace, for tests/rigs/.
.PHONY: ntfy iproute2
setup-rigs: ntfy nginx iproute2

ntfy:
	@$(INSTALL) conda $@ ntfy=2.21

iproute2:
	@$(INSTALL) apt ip $@
