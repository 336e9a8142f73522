.PHONY: test-sandbox

# One suite for both back ends. It fails rather than skips where the sandbox is missing.
test-sandbox:
	DEVRUNNER_REQUIRE_SANDBOX=1 go test -count=1 -timeout 20m $(TEST_FLAGS) -run '^TestSandbox' ./...
