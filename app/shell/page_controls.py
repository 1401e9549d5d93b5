"""The open page's tabs and buttons as a menu, so that the palette finds them too."""

from functools import partial

from PySide6.QtWidgets import QMenu, QPushButton, QTabBar

from app.widgets.page import Page


def fill_with_controls(page: Page, menu: QMenu) -> None:
    for bar in (each for each in page.findChildren(QTabBar) if each.isVisible()):
        for index in range(bar.count()):
            menu.addAction(f"Show {bar.tabText(index)}", partial(bar.setCurrentIndex, index))
    menu.addSeparator()
    for each in page.findChildren(QPushButton):
        if each.isVisible() and each.isEnabled() and each.text():
            menu.addAction(each.text() + "…" * bool(each.menu()), each.click)
