"""What `clozelab`, `python -m clozelab` and the launchers run. The library never imports it."""

import os
import sys
from pathlib import Path

from app.launch import main

if __name__ == "__main__":
    if sys.stderr is None:  # a Windows program with no console
        sys.stdout = sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115 - it stays open
    sys.exit(main())
