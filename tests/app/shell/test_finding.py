"""The palette, the manual in the window, and the glossary."""

import re

import pytest
from PySide6.QtCore import QPoint, Qt, QUrl

from app.engine.engine import Engine
from app.shell.pages import TITLES
from app.shell.palette import Palette
from app.shell.views import views
from app.shell.window import MainWindow
from app.widgets.controls import number
from app.widgets.manual import anchor_of, glossary, headings, manual_folder
from tests.support.driver import CONTROL, close_window
from tests.support.reading import shown_on


def found_for(user, words):
    user.focus()
    user.key(user.window, Qt.Key.Key_K, CONTROL)
    palette = user.dialog(Palette)
    user.qtbot.keyClicks(palette.search, words)
    return palette


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("NSP", {"Glossary › NSP", "Masking › Next sentence"}),
        ("layer", {"Inside › Layers", "Masking › Layers"}),
        ("night", {"Settings › Theme › Dark"}),
        ("onnx", {"Fine-tune › Shrink", "Glossary › ONNX"}),
        ("slurm", {"Settings › Device", "Manual › Working on a server › Slurm"}),
        ("what is perplexity?", {"Glossary › Perplexity"}),
        ("nucleus sampling", {"Decoding › Step"}),
    ],
)
def test_the_palette_finds_views_settings_terms_and_the_manual(user, words, expected):
    palette = found_for(user, words)
    assert expected <= {row[0] for row in palette.table.rows()}
    user.key(palette, Qt.Key.Key_Escape)


def test_the_palette_acts_or_says_that_nothing_matches(user):
    user.command("dark")
    user.command("confusion matrix")
    assert (user.window.context.settings.theme, user.window.pages.title) == ("dark", "Fine-tune")
    assert user.window.pages.state()["tab"] == "mistakes"
    palette = found_for(user, "zebra")
    assert "Nothing matches “zebra”" in shown_on(palette)
    user.key(palette, Qt.Key.Key_Escape)


@pytest.mark.parametrize("title", TITLES)
def test_every_tab_is_a_listed_view(user, title):
    tabs = getattr(user.open(title), "tabs", None)
    own = [(each, tabs.tabBar().tabText(at)) for at, each in enumerate(tabs._ids)] if tabs else [("", title)]
    assert [(each.tab, each.title) for each in views() if each.page == user.window.pages.current_id] == own


def test_the_manual_opens_at_the_view_in_sight_and_follows_its_links(user):
    user.tab(user.open("Evaluate").tabs, "Trade-off")
    user.focus()
    user.key(user.window, Qt.Key.Key_F1, Qt.KeyboardModifier.ShiftModifier)
    manual = user.window.manual

    def at_the_top():
        return manual.text.cursorForPosition(QPoint(30, 8)).block().text()

    assert (manual.contents.currentItem().text(), at_the_top()) == ("Evaluate", "Quality against diversity")
    manual.text.anchorClicked.emit(QUrl("glossary.md#foil"))
    assert at_the_top() == "Foil"
    user.click(manual.back)
    assert at_the_top() == "Quality against diversity"
    manual.close()


def test_every_link_of_the_manual_resolves():
    known = {each.page for each in headings()} | {
        f"{each.page}#{anchor_of(each.title)}" for each in headings()
    }
    links, readme = {(each.manual, "views.json") for each in views()}, manual_folder().parent / "README.md"
    for path in (*manual_folder().glob("*.md"), readme):
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", path.read_text(encoding="utf-8"))
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
            if ".md" in link or link.startswith("#"):
                link = (
                    link.removeprefix("docs/") if path == readme else path.name * link.startswith("#") + link
                )
            if link not in known and ("#" in link or not (path.parent / link).exists()):
                links.add((link, path.name))
    assert sorted(each for each in links if each[0] not in known) == []


def test_a_controls_tooltip_begins_with_the_glossarys_words(qapp):
    assert glossary()["Eta"][:30] in number("Eta", 0, 1, 0, "Its own tip.").toolTip()
    assert len(glossary()) == sum(each.page == "glossary.md" for each in headings()) - 1


def test_a_maximised_window_reopens_so(user):
    user.window.showMaximized()
    close_window(user.window)
    window = MainWindow(Engine())
    assert window.isMaximized()
    close_window(window)
