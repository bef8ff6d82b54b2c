.PHONY: static

# Only the last crate needs the flag, so the rest is shared with other release builds.
static: rust ## Build target/static/handback, which needs no library (Linux, glibc 2.34 or later)
	cargo rustc --locked --release --bin handback -- -C target-feature=+crt-static
	install -D target/release/handback target/static/handback
	ldd target/static/handback 2>&1 | grep -E 'statically linked|not a dynamic executable'
