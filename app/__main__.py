"""What a launcher runs."""

import os
import sys
from pathlib import Path

from app.launch import main

if sys.stderr is None:  # a Windows program with no console
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115 - it is needed until the end
sys.exit(main())
