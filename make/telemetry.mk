# Prometheus and Grafana's dashboard schema, for tests/rigs/.
.PHONY: prometheus grafana-schema
setup-rigs: prometheus grafana-schema

# Newer distributions have promtool in a package of its own.
prometheus:
	@$(INSTALL) deb $@ prometheus '?exact-name(promtool)'

grafana-schema:
	@$(INSTALL) npm $@ tests/rigs/npm/grafana
