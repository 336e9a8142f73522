.PHONY: bench

# The trees and the peers are prepared here once. BENCH_FLAGS=-help lists the options.
BENCH_CACHE ?= $(HOME)/.cache/devrunner-bench

# Only the report goes to stdout.
bench:
	@$(MAKE) build >&2
	@DEVRUNNER_TEST_BIN=bin go run ./frontend/bench -cache '$(BENCH_CACHE)' $(BENCH_FLAGS)
