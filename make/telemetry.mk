# Prometheus and Grafana's dashboard schema, for tests/rigs/.
.PHONY: prometheus grafana-schema
setup-rigs: prometheus grafana-schema

prometheus:
	@$(INSTALL) conda $@ prometheus=2.34

grafana-schema:
	@$(INSTALL) npm $@ tests/rigs/npm/grafana
