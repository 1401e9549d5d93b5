"""The system's file dialogs, with paths in place of strings. Each opens where the last one was."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from core.storage.desktop import load_desktop, remember, remember_file

PAGE_ID = "page_id"  # a property of each page


def _chosen(name: str) -> Path | None:
    if name:
        remember(folder=str(Path(name).parent))
    return Path(name) if name else None


def _opened(name: str, asker: QWidget | None) -> Path | None:
    """A file that a page asked for becomes one of the recent files."""
    while asker and not asker.property(PAGE_ID):
        asker = asker.parentWidget()
    if name and asker:
        remember_file(Path(name), asker.property(PAGE_ID))
    return _chosen(name)


def ask_for_files(parent: QWidget, title: str) -> list[Path]:
    names = QFileDialog.getOpenFileNames(parent, title, load_desktop().folder)[0]
    return [path for name in names if (path := _opened(name, parent))]


def ask_for_file(parent: QWidget, title: str) -> Path | None:
    return _opened(QFileDialog.getOpenFileName(parent, title, load_desktop().folder)[0], parent)


def ask_for_folder(parent: QWidget, title: str) -> Path | None:
    return _chosen(QFileDialog.getExistingDirectory(parent, title, load_desktop().folder))


def ask_where_to_save(parent: QWidget, title: str, suggested: str, kinds: str = "") -> Path | None:
    """A name with no ending gets that of `suggested`, unless that would replace a file unasked."""
    start = str(Path(load_desktop().folder, suggested))
    path = _chosen(QFileDialog.getSaveFileName(parent, title, start, kinds)[0])
    if path is None:
        return None
    completed = path.with_name(path.name + Path(suggested).suffix)
    return path if path.suffix or completed.exists() else completed
