name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: ${{ matrix.python == '3.11' }}
        run: make lint test && .ci/wheel && .ci/floors
      - if: ${{ matrix.python == '3.14' }}
        run: .ci/newest

  manual:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make docs
      - uses: actions/upload-artifact@v4
        with:
          name: manual
          path: site/
          if-no-files-found: error

  regenerate:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make verify
      # A failed check is when the figures and the report matter most.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: figures-and-report
          path: |
            report.html
            results/claims.csv
            results/default/figures/
            .snakemake/log/
          include-hidden-files: true
          if-no-files-found: error
