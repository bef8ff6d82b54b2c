.PHONY: bench-soak bench-scale
bench: bench-soak bench-scale

bench-soak: setup-test release ## Run 10,000 handoffs with faults, rules and logins beside 200 busy agents
	$(BENCH) benches/soak.mjs $(ARGS)

bench-scale: setup-test release ## Time a handoff at ten times the usual size
	$(BENCH) benches/scale.mjs
