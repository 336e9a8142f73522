name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - uses: mamba-org/setup-micromamba@v2
      - name: Let bubblewrap make user namespaces
        run: sudo apparmor_parser --replace deploy/devrunner-bwrap.apparmor
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install the programs that tests need
        run: |
          brew install git grpcurl ripgrep
          npm install --global --ignore-scripts pnpm@10
          cp -R .ci/mcp "$RUNNER_TEMP/mcp"
          npm ci --prefix "$RUNNER_TEMP/mcp" --ignore-scripts
          echo "$RUNNER_TEMP/mcp/node_modules/.bin" >>"$GITHUB_PATH"
          mkdir "$RUNNER_TEMP/browser"
          printf '#!/bin/sh\nexec "%s" "$@"\n' '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome' >"$RUNNER_TEMP/browser/chromium"
          chmod +x "$RUNNER_TEMP/browser/chromium"
          echo "$RUNNER_TEMP/browser" >>"$GITHUB_PATH"
          echo "DEVRUNNER_TEST_GIT=$(brew --prefix)/bin/git" >>"$GITHUB_ENV"
      - run: make lint
      - run: make test TEST_FLAGS=-race
      - run: make dist
