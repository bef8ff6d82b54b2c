# Prometheus, Grafana's dashboard schema and jq, for tests/rigs/.
.PHONY: prometheus grafana-schema jq
setup-rigs: prometheus grafana-schema jq

# Newer distributions have promtool in a package of its own.
prometheus:
	@$(INSTALL) deb $@ prometheus '?exact-name(promtool)'

grafana-schema:
	@$(INSTALL) npm $@ tests/rigs/npm/grafana

jq:
	@$(INSTALL) apt jq jq
