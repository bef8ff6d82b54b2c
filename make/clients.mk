# Real clients and a real Browserless, for tests/rigs/.
.PHONY: mcp-servers browserless nss-wrapper
setup-rigs: mcp-servers browserless nss-wrapper

mcp-servers:
	@$(INSTALL) npm $@ tests/rigs/npm/mcp

browserless:
	@$(INSTALL) conda node24 nodejs=24
	@$(INSTALL) npm $@ tests/rigs/npm/browserless --omit=optional

nss-wrapper:
	@$(INSTALL) deb $@ libnss-wrapper
