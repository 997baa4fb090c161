# The checks that need no cluster. `.ci/run` adds those on Kubernetes, llama.cpp, S3 and Prometheus, which are skipped here.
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
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
      - run: npm ci
      - run: npm run lint
      - run: npm run typecheck
      - run: npm run drift
      - run: npm test
      - run: npm run test:install
