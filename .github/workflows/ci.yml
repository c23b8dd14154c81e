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
    steps:
      - uses: actions/checkout@v7
      - name: Let git, as root, use a workspace that the runner owns
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Fetch the conformance data, if this repository says where it is
        env:
          ARCHIVE: ${{ vars.CONFORMANCE_URL }}
        shell: bash
        run: |
          folder=none
          if [ -n "$ARCHIVE" ]; then
            folder=$(mktemp -d)
            chmod 755 "$folder"
            curl -fsSL "$ARCHIVE" | tar -xz -C "$folder"
          fi
          echo "CONTA_CONFORMANCE=$folder" >> "$GITHUB_ENV"
      - run: bash .ci/run
