# Runs the backend `metal`, which needs a Mac. Everything else is tested by .ci/run.
name: metal

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: macos-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install ".[test,metal]"
      # With no device the tests would skip, and this fails instead.
      - run: python -m ulpcheck doctor --backend metal
      - run: python -m pytest -m metal tests/backends/test_metal.py tests/frontends/metal
