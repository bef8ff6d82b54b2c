.PHONY: fuzz lint-fuzz
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= envelope admission viewer headers shield code policy \
  deflate request answers login history access channels

# The parsers have no unsafe code, so no sanitizer is needed and stable Rust will do.
fuzz: ## Fuzz each parser for FUZZ_SECONDS (600)
	@test -x .tools/cargo-fuzz/bin/cargo-fuzz || { echo 'Installing cargo-fuzz'; cargo install --locked --root .tools/cargo-fuzz cargo-fuzz; }
	cp Cargo.lock fuzz/
	for target in $(FUZZ_TARGETS); do mkdir -p fuzz/corpus/$$target && \
	  .tools/cargo-fuzz/bin/cargo-fuzz run --dev --sanitizer none $$target fuzz/corpus/$$target fuzz/seeds/$$target \
	    -- -max_total_time=$(FUZZ_SECONDS) -timeout=60 -entropic_scale_per_exec_time=1 -print_final_stats=1 || exit; done

lint: lint-fuzz
lint-fuzz:
	cp Cargo.lock fuzz/
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
