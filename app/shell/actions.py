"""The registry of actions. The menu bar, the shortcuts and the command palette are all made from it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar

from app.widgets.controls import empty_menu


@dataclass(frozen=True)
class Action:
    title: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    checked: Callable[[], bool] | None = None


@dataclass(frozen=True)
class Submenu:
    """Its actions depend on the moment, so it is filled each time it opens."""

    title: str
    fill: Callable[[QMenu], None]


Entries = Sequence[Action | Submenu | None]  # None is a separator


def build_menus(bar: QMenuBar, registry: dict[str, Entries]) -> None:
    for title, entries in registry.items():
        menu = bar.addMenu(title)
        for entry in entries:
            if entry is None:
                menu.addSeparator()
            elif isinstance(entry, Submenu):
                inner = menu.addMenu(entry.title)
                inner.aboutToShow.connect(partial(_fill, inner, entry))
            else:
                action = menu.addAction(entry.title, partial(_run, entry))
                action.setShortcuts([QKeySequence(keys) for keys in entry.keys])
                action.setMenuRole(QAction.MenuRole.NoRole)
                if entry.checked:
                    action.setCheckable(True)
                    menu.aboutToShow.connect(partial(_check, action, entry.checked))


def _run(action: Action) -> None:
    action.run()


def _check(action: QAction, is_checked: Callable[[], bool]) -> None:
    action.setChecked(is_checked())


def _fill(menu: QMenu, entry: Submenu) -> None:
    empty_menu(menu)
    entry.fill(menu)
    if menu.isEmpty():
        menu.addAction("Nothing yet").setEnabled(False)


def plain(caption: str) -> str:
    """Without a mnemonic's mark, or what stands at the right."""
    return re.sub("&(.)", r"\1", caption.partition("\t")[0])


def every_action(menu: QMenuBar | QMenu, path: tuple[str, ...] = ()) -> Iterator[tuple[str, QAction]]:
    """All that can be done now, each with its way through the menus."""
    inner = {each.menuAction(): each for each in menu.children() if isinstance(each, QMenu)}
    for action in menu.actions():
        way = (*path, plain(action.text()))
        if action in inner:
            inner[action].aboutToShow.emit()
            yield from every_action(inner[action], way)
        elif action.text() and action.isEnabled():
            yield " › ".join(way), action
