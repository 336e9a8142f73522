.PHONY: bench

# The trees and the peers are prepared here once. BENCH_FLAGS=-help lists the options.
BENCH_CACHE ?= $(HOME)/.cache/devrunner-bench

bench: build
	@DEVRUNNER_TEST_BIN=bin go run ./frontend/bench -cache '$(BENCH_CACHE)' $(BENCH_FLAGS)
