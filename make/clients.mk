# Real clients, a real Browserless and a real network proxy, for tests/rigs/.
.PHONY: mcp-servers browserless nss-wrapper selenium tinyproxy xdotool
setup-rigs: mcp-servers browserless nss-wrapper selenium tinyproxy xdotool

mcp-servers:
	@$(INSTALL) npm $@ tests/rigs/npm/mcp

browserless:
	@$(INSTALL) conda node24 nodejs=24
	@$(INSTALL) npm $@ tests/rigs/npm/browserless --omit=optional

nss-wrapper:
	@$(INSTALL) deb $@ libnss-wrapper

selenium:
	@$(INSTALL) apt chromedriver chromium-driver
	@$(INSTALL) npm $@ tests/rigs/npm/selenium

tinyproxy:
	@$(INSTALL) deb $@ tinyproxy-bin

xdotool:
	@$(INSTALL) apt $@ $@
