"""Format 1 of queues, answers, class packs and what the desktop remembers."""

import shutil
from pathlib import Path

import clozelab
from app.widgets.training.stored_queue import load_queue
from core.storage.answers import Answer, Answers
from core.storage.desktop import Desktop, RecentFile, load_desktop
from core.storage.lessons import installed_lessons, read_lesson
from core.storage.paths import data_folder

FIXTURE = Path(__file__).parents[2] / "fixtures/desktop-v1"


def test_format_1_opens_whole():
    shutil.copytree(FIXTURE, data_folder(), dirs_exist_ok=True)
    assert load_desktop() == Desktop("texts", (RecentFile("reviews.csv", "finetune"),), ("mine.json",), True)
    interrupted, waiting = load_queue("finetune")
    assert (interrupted.folder, waiting.model, waiting.train) == (
        Path("runs/first"),
        "BERT-tiny",
        Path("reviews.csv"),
    )
    assert clozelab.install_pack(FIXTURE / "pack").lessons == ["Mine"]
    (lesson,) = map(read_lesson, installed_lessons())
    assert Answers(lesson).read(0) == Answer("No", "It agrees.", "Masking.", "{}")
