name: Test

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
  linux:
    name: Every check, with the packages of Slicer 5.12 and 5.10
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.11
            3.12
      - run: .ci/run

  desktop:
    name: Tests on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    env:
      BRAINTUMORSEG_THREADS: "1"
      OPENBLAS_NUM_THREADS: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install -c .ci/slicer-5.12.txt -e ".[test,dicom-seg]"
      - run: python -m pytest -q -n auto --dist loadfile

  slicer:
    name: The extension's own tests, in the official Slicer
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: |
          sudo apt-get update
          sudo apt-get install -y xvfb openbox libgl1-mesa-dri libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin
      - run: |
          mkdir "$RUNNER_TEMP/slicer"
          curl --fail --location "https://download.slicer.org/download?os=linux&stability=release" |
            tar -xz --strip-components 1 -C "$RUNNER_TEMP/slicer"
      - run: xvfb-run -s "-screen 0 1400x900x24" sh -c 'openbox & python3 scripts/verify_in_slicer.py "$RUNNER_TEMP/slicer/Slicer"'
