"""One set of colour tokens for the style sheet, the plots and the painted widgets."""

import re
from dataclasses import asdict, dataclass
from functools import cache
from string import Template

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from resources import resource_path


@dataclass(frozen=True)
class Colours:
    window: str
    panel: str
    raised: str
    border: str
    text: str
    muted: str
    accent: str
    on_accent: str
    accent_soft: str
    mark: str  # the second colour, for what stands against the accent
    warning_soft: str
    error: str
    error_soft: str
    series: tuple[str, ...]  # after Okabe and Ito, whose palette colour-blind readers can tell apart


LIGHT = Colours(
    window="#f3f4f7",
    panel="#ffffff",
    raised="#e9ecf1",
    border="#cdd3dc",
    text="#1a2029",
    muted="#596373",
    accent="#0b66b2",
    on_accent="#ffffff",
    accent_soft="#dbeafa",
    mark="#d97c00",
    warning_soft="#fcefcf",
    error="#b3261e",
    error_soft="#fbe2df",
    series=(
        "#0072b2",
        "#d55e00",
        "#009e73",
        "#cc79a7",
        "#c98a00",
        "#3aa3df",
        "#6b4fbb",
        "#8c564b",
        "#1a2029",
    ),
)
DARK = Colours(
    window="#14171c",
    panel="#1d2128",
    raised="#2a303a",
    border="#3a424f",
    text="#e7eaef",
    muted="#9ea8b7",
    accent="#5fb0f0",
    on_accent="#0b1620",
    accent_soft="#1e364d",
    mark="#e69f00",
    warning_soft="#3e3317",
    error="#ff9088",
    error_soft="#45211f",
    series=(
        "#56b4e9",
        "#f58a3c",
        "#2cc79a",
        "#e08fbd",
        "#f0e442",
        "#7f9cff",
        "#b79cf5",
        "#c4a484",
        "#e7eaef",
    ),
)


class Theme(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.colours = LIGHT
        self.scale = 1.0

    def px(self, size: float) -> int:
        """A length at the present zoom."""
        return round(size * self.scale)

    def icon(self, name: str, colour: str | None = None) -> QIcon:
        icon: QIcon = qtawesome.icon(f"mdi6.{name}", color=colour or self.colours.muted)
        return icon

    def apply(self, name: str, zoom: int) -> None:
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.colours = DARK if name == "dark" or (name == "system" and system_is_dark) else LIGHT
        self.scale = zoom / 100
        sheet = self._style_sheet()
        if sheet != application.styleSheet():
            application.setPalette(self._palette())
            application.setStyleSheet(sheet)
            self.changed.emit()

    def _style_sheet(self) -> str:
        template = Template(resource_path("style.qss").read_text(encoding="utf-8"))
        sheet = re.sub(r"(\d+)px", lambda size: f"{max(1, self.px(int(size[1])))}px", template.template)
        faint = blend(self.colours.window, self.colours.muted, 0.65).name()
        return Template(sheet).substitute(
            asdict(self.colours), faint=faint, images=resource_path("").as_posix()
        )

    def _palette(self) -> QPalette:
        colours, role = self.colours, QPalette.ColorRole
        palette = QPalette(QColor(colours.raised), QColor(colours.window))
        for roles, colour in (
            ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), colours.text),
            ((role.Base, role.ToolTipBase), colours.panel),
            ((role.AlternateBase,), colours.window),
            ((role.Highlight, role.Link, role.Accent), colours.accent),
            ((role.HighlightedText,), colours.on_accent),
            ((role.PlaceholderText,), colours.muted),
        ):
            for each in roles:
                palette.setColor(each, QColor(colour))
        return palette


@cache
def theme() -> Theme:
    return Theme()


def blend(base: str, tint: str, share: float) -> QColor:
    first, second = QColor(base), QColor(tint)
    parts = ((first.red(), second.red()), (first.green(), second.green()), (first.blue(), second.blue()))
    red, green, blue = (round(start + (end - start) * share) for start, end in parts)
    return QColor(red, green, blue)


def shade(strength: float) -> QColor:
    """A background for text: none at 0, the strongest that stays readable at 1, the second colour at -1."""
    return heat(0.55 * min(1.0, max(-1.0, strength)))


def heat(strength: float) -> QColor:
    """As `shade`, but up to the full colour."""
    colours = theme().colours
    return blend(colours.panel, colours.accent if strength >= 0 else colours.mark, min(1.0, abs(strength)))
