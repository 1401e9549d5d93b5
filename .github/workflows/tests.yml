name: Tests
on: [push, pull_request]

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    env:
      QT_QPA_PLATFORM: offscreen
      UV_TORCH_BACKEND: auto
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
          activate-environment: true
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y fonts-dejavu-core libegl1 libgl1 libdbus-1-3 libxkbcommon0
      - run: uv pip install --constraint constraints.txt --editable ".[dev]"
      - run: python -m pytest --numprocesses auto --dist worksteal
      - if: ${{ !cancelled() }}
        run: python main.py doctor
