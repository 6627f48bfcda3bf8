name: CI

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
  check:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Linux, os: ubuntu-24.04, run: .ci/run }
          - { name: Linux on ARM, os: ubuntu-24.04-arm, run: .ci/test }
          - { name: Linux on i686, os: ubuntu-24.04, run: .ci/cross i686 }
          - { name: macOS, os: macos-15, run: .ci/test }
          - { name: Windows, os: windows-2025, run: .ci/test }
          - { name: Oldest Rust, os: ubuntu-24.04, run: .ci/oldest --tests }
          - { name: Miri, os: ubuntu-24.04, run: .ci/sanitize miri, nightly: true }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      # Pinned, since lints and the format that `.ci/api` reads change from release to release.
      - name: Install Rust
        run: |
          rustup toolchain install 1.95.0 --no-self-update --profile minimal --component clippy,rustfmt
          rustup default 1.95.0
      - name: Install Miri
        if: matrix.nightly
        run: rustup toolchain install nightly --no-self-update --profile minimal --component miri,rust-src
      - run: ${{ matrix.run }}
