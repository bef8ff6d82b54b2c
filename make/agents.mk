# The official MCP client and agent-browser, for tests/rigs/, and the timing of wall detection.
.PHONY: agent-tools bench-walls
setup-rigs: agent-tools
bench: bench-walls

agent-tools:
	@$(INSTALL) npm $@ tests/rigs/npm/agent-tools

bench-walls: setup-test release ## Time wall detection
	$(BENCH) benches/walls.mjs
