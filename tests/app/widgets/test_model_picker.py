import shutil

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QLineEdit

from app.commands.copying import command_line
from app.shell.settings_dialog import SettingsDialog
from tests.support.tiny_models import save_tiny

BASE = "google-bert/bert-base-uncased"


def test_each_page_lists_the_models_that_suit_it(user):
    masking, decoding = (user.menu_items(user.open(page).picker) for page in ("Masking", "Decoding"))
    assert masking[:2] == [
        "To fill masks or fine-tune (encoders)",
        "bert-base-uncased (start here)\t441 MB download",
    ]
    assert "gpt2\t551 MB download" in masking
    assert not [item for item in masking if "sst-2" in item]
    assert [item for item in decoding if "gpt2" in item or "bert" in item] == [
        "gpt2 (start here)\t551 MB download",
        "distilgpt2\t356 MB download",
    ]
    assert user.open("Fine-tune").picker.name == "auto"


def test_nothing_is_downloaded_unasked_and_a_failure_offers_a_retry(user, hub, tiny):
    page = user.open("Masking")
    assert "not on this computer" in page.picker.banner.text.text()
    assert hub.requests == []

    hub.offer(BASE, tiny("bert"))
    hub.status = 503
    user.press(page.picker.banner, "Download (441 MB)")
    user.rest()
    assert "HTTP 503" in page.picker.banner.text.text()

    hub.status = None
    user.press(page.picker.banner, "Retry")
    user.rest()
    assert not page.picker.banner.isVisible()
    assert page.tabs.current.results.hint is None
    assert "bert-base-uncased\t441 MB, on disk" in user.menu_items(user.open("Fine-tune").picker)


def test_a_download_shows_progress_and_can_be_cancelled(user, hub, tiny):
    page = user.open("Masking")
    hub.offer("me/large", tiny("bert"))
    hub.repos["me/large"]["model.safetensors"] = bytes(4_200_000)
    hub.flowing.clear()
    user.pick_name(page.picker, "me/large")
    user.rest()
    assert "me/large is supported: an encoder (bert) of" in page.picker.banner.text.text()
    assert "and fits in the" in page.picker.banner.text.text()
    assert not any(verb == "GET" and "safetensors" in path for verb, path in hub.requests)
    user.press(page.picker.banner, "Download (4 MB)")
    user.wait(lambda: "2 MB of 4 MB" in page.picker.banner.text.text())
    user.wait(lambda: "me/large" in user.window.status.other_work.text.text())

    user.press(page.picker.banner, "Cancel")
    hub.flowing.set()
    assert page.picker.model is None
    assert "not on this computer" in page.picker.banner.text.text()


def test_the_quick_model_is_one_click_away(user, hub, tiny):
    hub.offer("google/bert_uncased_L-2_H-128_A-2", tiny("bert"))
    page = user.open("Masking")
    user.press(page.picker.banner, "Try BERT-tiny")
    user.rest()
    assert (page.picker.model, page.tabs.current.results.hint) == ("BERT-tiny", None)


def test_a_folders_name_is_shown_as_typed(user, tiny, tmp_path):
    page = user.open("Masking")
    user.pick_folder(page.picker, shutil.copytree(tiny("gpt2"), tmp_path / "R&D"))
    assert page.picker.text() == "R&&D"
    assert "R&D is a decoder" in page.notices.text


def test_pythias_steps_are_on_the_slider_and_each_is_downloaded_on_request(user, hub, tiny, tmp_path):
    hub.offer("EleutherAI/pythia-70m", tiny("gpt_neox"))
    hub.offer("EleutherAI/pythia-70m@step1", save_tiny("gpt_neox", tmp_path / "1", scrambled=False))
    page = user.open("Decoding")
    user.pick(page.picker, "pythia-70m")
    user.settle()
    trained, slider = page.columns[0].written.ids, page.snapshots.slider
    assert (slider.maximum(), page.snapshots.caption.text()) == (153, "step 143,000 of 143,000")

    hub.requests.clear()
    for key in (Qt.Key.Key_Home, Qt.Key.Key_Right):
        user.key(slider, key)
    user.settle()
    assert "pythia-70m@step1 is not on this computer" in page.picker.banner.text.text()
    assert (hub.requests, page.picker.model) == ([], None)

    user.press(page.picker.banner, "Download")
    user.settle()
    assert page.columns[0].written.ids != trained
    assert "pythia-70m@step1" in command_line(page.operation())

    hub.requests.clear()
    page = user.reopen().open_page("Decoding")
    assert page.picker.model == "pythia-70m@step1"
    user.key(page.snapshots.slider, Qt.Key.Key_End)
    user.settle()
    assert (hub.requests, page.columns[0].written.ids) == ([], trained)


def paste_token(user, within, token):
    user.press(within, "Paste a token")
    dialog = user.dialog(QInputDialog)
    assert dialog.textEchoMode() == QLineEdit.EchoMode.Password
    user.qtbot.keyClicks(dialog.focusWidget(), token)
    user.key(dialog, Qt.Key.Key_Return)
    user.rest()


def test_a_gated_model_opens_with_a_pasted_token(user, hub, tiny, token_file, tmp_path):
    picker = user.open("Masking").picker
    hub.offer(BASE, tiny("bert"))
    user.press(picker.banner, "Download (441 MB)")
    user.rest()
    assert "is gated" in picker.banner.text.text()
    paste_token(user, picker.banner, "hf_Expired")
    assert picker.banner.text.text().startswith("The Hub refuses that token.")
    paste_token(user, picker.banner, hub.token)
    assert picker.model == "bert-base-uncased"

    token_file.unlink()
    user.press(user.window.sidebar, "Settings")
    paste_token(user, user.dialog(SettingsDialog), hub.token)
    user.press(user.dialog(SettingsDialog), "Close")
    user.window.close()
    holders = [each for each in tmp_path.rglob("*") if each.is_file() and b"hf_Only" in each.read_bytes()]
    assert sorted(holders) == [token_file.with_name("stored_tokens"), token_file]


def test_a_wait_for_the_hub_is_shown_and_can_be_cancelled(user, hub, tiny):
    picker = user.open("Masking").picker
    hub.offer(BASE, tiny("bert"))
    hub.limits["GET", "model.safetensors"] = [{"Retry-After": "200"}]
    user.press(picker.banner, "Download (441 MB)")
    user.wait(lambda: picker.banner.text.text().endswith(" of 200"))
    user.press(picker.banner, "Cancel")
    user.press(picker.banner, "Download (441 MB)")
    user.wait(lambda: picker.model == "bert-base-uncased")
