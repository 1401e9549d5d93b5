"""The system's file dialogs, with paths in place of strings."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget


def ask_for_files(parent: QWidget, title: str) -> list[Path]:
    return [Path(name) for name in QFileDialog.getOpenFileNames(parent, title)[0]]


def ask_for_file(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getOpenFileName(parent, title)[0]
    return Path(name) if name else None


def ask_for_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None


def ask_where_to_save(parent: QWidget, title: str, suggested: str, kinds: str = "") -> Path | None:
    """A name with no ending gets that of `suggested`, unless that would replace a file unasked."""
    name = QFileDialog.getSaveFileName(parent, title, suggested, kinds)[0]
    if not name:
        return None
    path = Path(name)
    completed = path.with_name(path.name + Path(suggested).suffix)
    return path if path.suffix or completed.exists() else completed
