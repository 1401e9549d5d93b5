import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

from core.storage.settings import Settings
from tests.support.tiny_models import SAMPLE


@pytest.fixture
def page(user, tiny):
    page = user.open("Tokens")
    for picker, family in zip(page.pickers, ("bert", "gpt2", "t5"), strict=True):
        user.pick_folder(picker, tiny(family))
    return page


def chips(strip):
    return [chip.text for chip in strip.chips]


def test_with_nothing_downloaded_it_offers_the_tokenizers_alone(user, hub, tiny):
    hub.offer("openai-community/gpt2", tiny("gpt2"))
    page = user.open("Tokens")
    assert all("needs the tokenizer" in pane.results.hint for pane in page.side_by_side.panes)
    user.press(page.pickers[1].banner, "Download (3 MB)")
    user.rest()
    assert page.side_by_side.panes[2].title.text() == "Byte-level BPE"
    assert user.open("Decoding").picker.model is None


def test_pointing_at_a_token_lights_the_same_characters_everywhere(user, page):
    page.editor.setPlainText("😀 the zebras <s>")
    user.rest()
    words, pieces, byte_level, unigram = panes = page.side_by_side.panes
    assert [pane.title.text() for pane in panes] == [
        "Word dictionary",
        "WordPiece",
        "Byte-level BPE",
        "Unigram",
    ]
    assert chips(words.strip)[:3] == ["[UNK]", "the", "[UNK]"]
    assert chips(byte_level.strip)[:4] == ["‹F0›", "‹9F›", "‹98›", "‹80›"]
    assert words.counts.text().startswith("6 tokens · 1.00 a word · 4 unknown")

    user.point(words.strip, words.strip.chip_box(2))
    lit = [
        "".join(chips(pane.strip)[index] for index in sorted(pane.strip.lit))
        for pane in (pieces, byte_level, unigram)
    ]
    assert [text.replace("##", "").lstrip("␣") for text in lit] == ["zebras"] * 3
    assert [each.cursor.selectedText() for each in page.editor.extraSelections()] == ["zebras"]


def test_tokens_of_the_text_before_an_edit_light_nothing(user, page):
    page.editor.setPlainText("the train was late")
    user.rest()
    strip = page.side_by_side.panes[0].strip
    page.editor.setPlainText("a day")
    user.point(strip, strip.chip_box(1))
    assert (len(strip.chips), page.editor.extraSelections()) == (4, [])


def test_stepping_through_a_word_ends_in_its_tokens(user, page):
    user.type(page.editor, "a trains")
    user.rest()
    final = [chips(pane.strip)[1:] for pane in page.side_by_side.panes[1:]]
    user.tab(page.tabs, "Step by step")
    user.rest()
    steps = page.steps
    assert [chips(track.strip) for track in steps.tracks] == [["trains"], ["␣trains"], ["␣trains"]]
    user.press(steps, "Next")
    assert chips(steps.tracks[1].strip) == list("␣trains")
    user.key(steps.step, Qt.Key.Key_End)
    assert [chips(track.strip) for track in steps.tracks] == final

    user.click(steps.words, steps.words.chip_box(0))
    user.rest()
    assert chips(steps.tracks[0].strip) == ["a"]


def test_train_replay_search_save_and_use(user, page):
    user.type(page.editor, "the train")
    user.drop(SAMPLE)
    train = page.tabs.current
    assert train.source.text() == "topics.tsv"
    assert chips(train.strip) == ["the", "␣train"]

    user.key(train.size_slider, Qt.Key.Key_Home)
    user.rest()
    assert chips(train.strip) == list("the␣train")
    user.key(train.size_slider, Qt.Key.Key_Right)
    user.rest()
    assert (train.newest.text(), chips(train.strip)[3]) == ("Entry 262: ␣t  (␣ + t)", "␣t")

    user.key(train.size_slider, Qt.Key.Key_End)
    user.type(train.vocabulary.search, " TRAIN")
    assert "␣train" in [row[1] for row in train.vocabulary.table.rows()]
    assert all("␣train" in row[1] for row in train.vocabulary.table.rows())

    user.press(train, "Save")
    dialog = next(each for each in train.findChildren(QInputDialog) if each.isVisible())
    user.type(dialog.focusWidget(), "Mine & yours")
    user.key(dialog, Qt.Key.Key_Return)
    user.rest()
    assert "Saved in" in page.notices.text
    user.tab(page.tabs, "Side by side")
    user.pick(page.pickers[2], "Mine && yours")
    user.rest()
    assert chips(page.side_by_side.panes[3].strip) == ["the", "␣train"]


def test_training_works_with_no_models_and_a_bad_file_is_named(user, tmp_path):
    page = user.open("Tokens")
    user.tab(page.tabs, "Train your own")
    user.rest()
    assert "vocabulary of 4,000" in page.train.counts.text()
    (tmp_path / "empty.txt").touch()
    user.drop(tmp_path / "empty.txt")
    assert "no words in empty.txt" in page.notices.text


def test_the_size_of_the_pieces_does_not_change_the_height_of_a_page_that_scrolls(user, tiny):
    """If each followed the other, Qt could lay the page out until its stack overflowed."""
    user.window.context.change_settings(Settings(zoom=150))
    page = user.open("Tokens")
    user.pick_folder(page.pickers[1], tiny("roberta"))
    page.editor.setPlainText("x\nzebras\ny")
    user.tab(page.tabs, "Step by step")
    user.settle()
    strip, heights, chip_heights = page.steps.tracks[1].strip, set(), set()
    for step in range(page.steps.step.maximum() + 1):
        page.steps.step.setValue(step)
        user.settle()
        heights.add((page.height(), strip.sizeHint().height()))
        chip_heights.add(strip.chip_box(0).height())
    assert page.height() > user.window.height()
    assert len(heights) == 1 < len(chip_heights)
