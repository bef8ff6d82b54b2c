# Each target installs what it needs, through make/install.sh.
#
# A file in make/ extends these by naming a prerequisite:
#   setup-rigs: ntfy          something to install for tests/rigs/ (or setup-test, setup-lint)
#   ntfy: ; @$(INSTALL) conda ntfy ntfy=2.14
#   lint: lint-charts         one more check (or test, test-rigs, bench)
# tsc checks every tsconfig.json, and mypy every Python file outside a tests folder.

INSTALL := sh make/install.sh
NPM_BIN := node_modules/.bin
PYTHON_BIN := .tools/python/bin
NODE_TEST := node --test --test-reporter=spec --test-concurrency=2 --test-timeout=900000

# Lists tracked and new files, without those that git ignores.
files = $(shell git ls-files --cached --others --exclude-standard $(1))

.DEFAULT_GOAL := help
.PHONY: help build demo test test-unit test-e2e test-rigs bench format \
	lint lint-rust lint-js lint-python lint-workflows setup setup-test setup-lint setup-rigs \
	rust chromium node python curl jq openssl procps cargo-deny actionlint

help: ## List these targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | awk -F':.*## ' '{printf "make %-14s %s\n", $$1, $$2}'

build: rust ## Build target/debug/handback
	cargo build --locked

demo: chromium build ## Rescue an agent from a 2FA wall; ARGS=--approval approves a payment
	target/debug/handback demo $(ARGS)

test: test-unit test-e2e ## Run the unit tests, then the end-to-end tests on real Chromium

test-unit: rust node
	cargo test --locked
	$(NODE_TEST) $(wildcard tests/unit/*.test.mjs)

test-e2e: setup-test build
	$(NODE_TEST) $(wildcard tests/e2e/*.test.mjs)

test-rigs: setup-rigs build ## Test against real clients and servers (a few GB in .tools/)
	$(NODE_TEST) $(wildcard tests/rigs/*.test.mjs)

bench: setup-test ## Run the benchmarks on a release build

lint: lint-js lint-python lint-workflows lint-rust ## Run the linters and the type checkers

lint-rust: rust cargo-deny
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	.tools/cargo-deny/bin/cargo-deny --locked check --hide-inclusion-graph licenses bans sources

lint-js: node
	$(NPM_BIN)/prettier --check .
	$(NPM_BIN)/eslint --max-warnings 0 .
	for config in $(call files,'*tsconfig.json'); do $(NPM_BIN)/tsc --noEmit -p $$config || exit; done

lint-python: python
	$(PYTHON_BIN)/ruff format --check .
	$(PYTHON_BIN)/ruff check .
	$(PYTHON_BIN)/mypy --strict $(call files,'*.py' ':!:*tests/*')

lint-workflows: actionlint
	PATH="$(CURDIR)/.tools/actionlint/bin:$$PATH" actionlint
	.tools/actionlint/bin/shellcheck .ci/run $(call files,'*.sh')

format: rust node python ## Format all code
	cargo fmt
	$(NPM_BIN)/prettier --log-level warn --write .
	$(PYTHON_BIN)/ruff format .

setup: setup-test setup-lint setup-rigs ## Install all that the other targets need
setup-test: chromium node openssl procps
setup-lint: node python cargo-deny actionlint
setup-rigs: setup-test python curl jq

rust chromium node python:
	@$(INSTALL) $@

curl jq openssl:
	@$(INSTALL) apt $@ $@

procps:
	@$(INSTALL) apt ps $@

cargo-deny:
	@$(INSTALL) conda $@ cargo-deny=0.19

actionlint:
	@$(INSTALL) conda $@ actionlint=1.7 shellcheck=0.11

include $(wildcard make/*.mk)
