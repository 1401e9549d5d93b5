"""Questions from a first course on BERT, each answered from a new home folder by way of the palette."""

import re

import pytest

from tests.support.reading import shown_on

pytestmark = pytest.mark.real_models

# The question, what is typed into the palette, and what the window must then show
QUESTIONS = [
    ("How does WordPiece split a rare word?", "wordpiece subwords", r"##fl"),
    ("What does BERT guess for a hidden word?", "fill mask", r"train 26\.6%"),
    (
        "Does the right side of the gap matter?",
        "bidirectional context",
        r"(?s)Left only.*rank 70.*Both sides",
    ),
    ("How many layers and parameters has BERT-base?", "parameters", r"110,106,428 \| 12 \| 768"),
    ("What is a token's input vector made of?", "segment embeddings", r"(?s)Token.*\+ Segment.*\+ Position"),
    ("What does an attention head look at?", "attention heads", r"Layer 9, head 11"),
    ("Has “bank” one vector?", "polysemy", r"1\.00 \| 0\.75 \| 0\.54"),
    ("Are all the chosen tokens masked?", "80/10/10 kept", r"BERT \| .*\(15\.0%\) \| .*\(80\.0%\)"),
    ("How does BERT's attention differ from GPT's?", "causal mask bidirectional", r"may not look ahead"),
]


@pytest.fixture
def student(user, real):
    for name in ("bert-base-uncased", "gpt2", "t5-small"):
        real(name)
    user.reopen()
    return user


@pytest.mark.parametrize(("question", "typed", "answer"), QUESTIONS, ids=[each[1] for each in QUESTIONS])
def test_a_view_answers_it(student, question, typed, answer):
    student.command(typed)
    student.settle()
    assert re.search(answer, shown_on(student.window.pages.current)), question


def test_whether_one_sentence_follows_another(student):
    student.command("nsp prediction")
    page = student.window.pages.current
    student.press(page, "An unrelated pair")
    student.settle()
    assert re.search(r"B after A: IsNext 0\.06%", shown_on(page))
