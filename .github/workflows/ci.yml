name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    container:
      image: node:22-bookworm
      # Some tests mount small file systems and trace system calls.
      options: --privileged --init
    env:
      CONTA_CONFORMANCE: /tmp/conformance
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Fetch the conformance data, which is not part of the repository
        env:
          ARCHIVE: ${{ vars.CONFORMANCE_URL }}
        run: |
          mkdir "$CONTA_CONFORMANCE"
          curl -fsSL "${ARCHIVE:?Set the repository variable CONFORMANCE_URL}" | tar -xz -C "$CONTA_CONFORMANCE"
      - run: bash .ci/run
