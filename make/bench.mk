# Each takes ARGS, as in: make bench-picture ARGS='--link loopback --pages text'
BENCH := HANDBACK_BIN=target/release/handback node

.PHONY: bench-picture bench-relay bench-shield release nginx
# Benchmarks that ran side by side would time each other.
.NOTPARALLEL: bench

bench: bench-picture bench-relay bench-shield

bench-picture: setup-test release ## Time the live view beside the baseline
	$(BENCH) benches/picture.mjs $(ARGS)
ifndef ARGS
	$(BENCH) benches/picture.mjs --scenes open --touch
	$(BENCH) benches/picture.mjs --pages film --scenes keys,idle
	$(BENCH) benches/picture.mjs --pages text --scenes keys --link lossy --tls --rounds 3
	$(BENCH) benches/picture.mjs --pages text --scenes fall --link falling --rounds 3
	$(BENCH) benches/picture.mjs --pages text --scenes keys,scroll --link loopback --rounds 7
	$(BENCH) benches/picture.mjs --pages text --scenes keys,scroll --browser-link hosted
endif

bench-relay: setup-test release nginx ## Time pass-through beside nginx
	$(BENCH) benches/relay.mjs $(ARGS)

bench-shield: setup-test release ## Time relaying and typing with 1,024 secrets
	$(BENCH) benches/shield.mjs

bench: bench-far
.PHONY: bench-far
bench-far: setup-test release ## Time a script on a hosted browser, beside a direct connection
	$(BENCH) benches/far.mjs $(ARGS)

bench: bench-logins
.PHONY: bench-logins
bench-logins: setup-test release ## Time restoring a login, and releasing 50 agents that wait for one
	$(BENCH) benches/logins.mjs $(ARGS)

bench: bench-rules
.PHONY: bench-rules
bench-rules: setup-test release ## Time page loads and asks under a policy
	$(BENCH) benches/rules.mjs $(ARGS)

release: rust
	cargo build --locked --release --bins --examples

nginx:
	@PATH="$$PATH:/usr/sbin" $(INSTALL) apt nginx nginx-light

bench: bench-history
.PHONY: bench-history
bench-history: setup-test release postgres ## Time searches and exports of a million records
	TEST_PATIENCE_MS=900000 $(BENCH) benches/history.mjs $(ARGS)

bench: bench-interfaces
.PHONY: bench-interfaces
bench-interfaces: setup-test python release ## Time each feature through every interface
	$(NPM_BIN)/tsc -p clients/node
	$(BENCH) benches/interfaces.mjs $(ARGS)
