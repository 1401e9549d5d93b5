from PySide6.QtCore import Qt

from app.shell.downloads_dialog import DownloadsDialog


def test_an_empty_list_says_so_and_enter_downloads_nothing(user, hub):
    user.press(user.window.sidebar, "Downloads")
    user.rest()
    dialog = user.window.findChild(DownloadsDialog)
    assert dialog.results.hint.startswith("Nothing is downloaded yet")
    assert (dialog.remove_button.isEnabled(), dialog.fetch_button.isEnabled()) == (False, True)
    user.key(dialog, Qt.Key.Key_Return)
    user.rest()
    assert hub.requests == []
