# The checks of `.ci/run`, on GitHub's runners. A release is published only after both jobs pass.
name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      matrix:
        # The oldest that the command supports, and the image's.
        node: ['20.19', '24']
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # tests/local/legacy-worker.test.ts builds the last release.
          fetch-depth: 0
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
      - uses: ./.github/actions/test-tools
      - run: npm ci
      - run: npm run lint
      - run: npm run typecheck
      - run: npm run drift
      - run: npm test
      - run: npm run test:install

  cluster:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # The upgrade test builds the last release.
          fetch-depth: 0
      - uses: actions/setup-node@v6
        with:
          node-version: '24'
      - uses: ./.github/actions/test-tools
      - run: npm ci
      - run: tests/cluster/kind npm run test:cluster
