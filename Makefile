# The Keychain needs cgo. Elsewhere the binaries are static.
CGO := $(if $(filter Darwin,$(shell uname -s)),1,0)
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null | sed 's/^v//')
LDFLAGS = -s -w $(if $(VERSION),-X devrunner/proto/endpoint.Version=$(VERSION))
REPO ?= .
TOOLS ?= $(CURDIR)/.tools/bin
# go test shows a skipped test only with -v, so `make test` names what is missing.
SUITE_PROGRAMS = node npm pnpm python3 grpcurl chromium conformance mcp-inspector \
	$(if $(filter 0,$(CGO)),bwrap dbus-run-session gnome-keyring-daemon systemd-analyze)

.PHONY: build run test tools generate lint scan-secrets clean

build:
	CGO_ENABLED=$(CGO) go build -trimpath -buildvcs=false -ldflags '$(LDFLAGS)' -o bin/ ./broker/cmd/devrunner ./frontend/cmd/devrunner-mcp

# REPO travels in the environment, so that no character in it means anything to the shell.
run: export DEVRUNNER_REPO = $(value REPO)
run: build
	@bin/devrunner add "$$DEVRUNNER_REPO"
	@bin/devrunner serve $(SERVE_FLAGS)

# Property tests draw the same cases on every run, unless RAPID_SEED says otherwise.
test: export RAPID_SEED ?= 1
test: export RAPID_NOFAILFILE = true
test:
	go test -timeout 40m $(TEST_FLAGS) ./...
	@for program in $(SUITE_PROGRAMS); do command -v $$program >/dev/null || echo "Skipped the tests that need $$program."; done
	@[ -n "$$DEVRUNNER_TEST_GIT" ] || echo "Skipped the tests that need git 2.45 or later in DEVRUNNER_TEST_GIT."

tools: $(TOOLS)/buf

$(CURDIR)/.tools/bin/buf: .tools/go.mod .tools/go.sum
	GOBIN='$(TOOLS)' go -C .tools install tool
	touch '$@'

generate: tools
	'$(TOOLS)/buf' format -w
	PATH='$(TOOLS)':"$$PATH" buf generate --template proto/buf.gen.yaml
	go generate ./...

lint: tools
	'$(TOOLS)/buf' lint
	go vet ./...
	'$(TOOLS)/golangci-lint' run

scan-secrets:
	go run github.com/zricethezav/gitleaks/v8@v8.30.1 git --no-banner --redact --verbose

clean:
	rm -rf bin dist

include deploy/install.mk $(wildcard frontend/*/*.mk)
