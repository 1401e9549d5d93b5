"""Widgets that several pages use."""

import os

os.environ["PYQTGRAPH_QT_LIB"] = os.environ["QT_API"] = "PySide6"  # both libraries would try PyQt first
