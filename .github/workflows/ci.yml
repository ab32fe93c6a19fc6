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
    name: The whole check, on Linux
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  # The grader's own tests need Linux in many places, so these jobs do what a learner does.
  learner:
    name: A learner's commands, on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
    env:
      KATA_GPU: "0" # a hosted Mac reports a GPU that it may not be able to use
    defaults:
      run:
        shell: pwsh # on Windows, it takes ./kata to mean kata.cmd
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Set up, and go through the commands
        run: python tests/grader/setup/first_day.py
      - name: Every solution passes
        run: |
          Copy-Item solutions/ex*.py exercises
          ./kata test all
      - name: make works too
        if: runner.os != 'Windows'
        run: make test EX=04
