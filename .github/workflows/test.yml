name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  frameworks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python dev.py lint
      - run: python dev.py test -m frameworks

  systems:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - run: git config --global core.autocrlf false # the tests compare bytes
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --editable ".[lsp,test-core]"
      - run: python -m pytest --numprocesses=auto -m "not frameworks"
