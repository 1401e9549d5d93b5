"""What a page shows, as text."""

import numpy as np
from PySide6.QtWidgets import QLabel, QTextEdit, QWidget

from app.widgets.painted_view import PaintedView
from app.widgets.plots.heat_map import HeatMap
from app.widgets.plots.probability_bars import ProbabilityBars
from app.widgets.table_view import TableView
from app.widgets.text.token_strip import TokenStrip


def _lines(widget):
    name = widget.accessibleName()
    if isinstance(widget, QLabel):
        return [widget.text()]
    if isinstance(widget, QTextEdit):
        return [f"{name}: {widget.toPlainText()}"]
    if isinstance(widget, TokenStrip):
        return [f"{name}: {' | '.join(chip.text for chip in widget.chips)}"]
    if isinstance(widget, ProbabilityBars):
        return [f"{name}: {' | '.join(f'{bar.label} {bar.figure}' for bar in widget.bars)}"]
    if isinstance(widget, TableView):
        return [" | ".join(row) for row in widget.rows()[:30]]
    if isinstance(widget, HeatMap) and widget.matrix and widget.matrix.text:
        cells = np.flatnonzero(~np.isnan(widget.matrix.strengths[0, :12]))
        return [f"{name}: {' | '.join(widget.matrix.text(0, column) for column in cells)}"]
    return [widget.accessibleDescription()] if isinstance(widget, PaintedView) else []


def shown_on(page):
    return "\n".join(
        line for each in page.findChildren(QWidget) if each.isVisible() for line in _lines(each) if line
    )
