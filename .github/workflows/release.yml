name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  deno:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
        include:
          # Most of the suite needs a POSIX shell, modes and signals. The journeys need none.
          - runner: windows-2025
            program: dist/conta.exe
            tests: tests/e2e/journeys_test.ts
    runs-on: ${{ matrix.runner }}
    env:
      CONTA_BIN: ${{ matrix.program || 'dist/conta' }}
    steps:
      - uses: actions/checkout@v7
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - run: deno task compile
      - name: Check that the tag is the version
        run: test "$("$CONTA_BIN" --version)" = "conta ${GITHUB_REF_NAME#v}"
      - run: deno run -A scripts/package.ts
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz
          if-no-files-found: error
      - name: Run the end-to-end suite on the executable
        run: deno task test ${{ matrix.tests || 'tests/e2e' }}

  bun:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - run: deno task test tests/e2e
      - run: deno task package linux-x64 linux-arm64 linux-x64-musl linux-arm64-musl macos-x64 macos-arm64 windows-x64
      - uses: actions/upload-artifact@v7
        with:
          name: bun
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    needs: [deno, bun]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
          path: release
      - env:
          GH_TOKEN: ${{ github.token }}
        working-directory: release
        run: |
          sed "s|published_at=$|&$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download|" ../install.sh > install.sh
          sha256sum conta-*.tar.gz install.sh > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
