import re
import shlex
from pathlib import Path

import pytest

import clozelab
from app.commands.parser import _build_parser, run_command

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
STAND_INS = {"T": "classification", "N": "3"}


def commands_in(text):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", text)
    return [line for block in blocks for line in re.findall(r"(?m)(?:^|-m )clozelab (.+)", block)]


def test_every_command_in_the_manual_is_accepted_with_all_its_flags():
    parser = _build_parser()
    lines = [line for path in (ROOT / "docs").glob("*.md") for line in commands_in(path.read_text("utf-8"))]
    assert len(lines) > 50
    for line in lines:
        words = [STAND_INS.get(word, word) for word in shlex.split(re.sub(r"[\[\]…]", "", line))]
        for choice in range(max(word.count("|") for word in words) + 1):
            parser.parse_args([word.split("|")[min(choice, word.count("|"))] for word in words])


@pytest.mark.real_models
def test_the_readmes_examples_run(real, capsys):
    for name in ("bert-base-uncased", "gpt2"):
        real(name)
    assert [run_command(shlex.split(line)) for line in commands_in(README)] == [0, 0]
    assert "paris" in capsys.readouterr().out
    (example,) = re.findall(r"(?s)```python\n(.*?)```", README)
    exec(example, {})


@pytest.mark.real_models
def test_bert_does_what_the_tour_says(real):
    bert = clozelab.load(real("bert-base-uncased"))
    for country, capital in (("France", "paris"), ("Italy", "rome")):
        filled = clozelab.fill_mask(bert, f"The capital of {country} is [MASK].")
        assert filled.masks[0].predictions[0].token == capital
    looked = clozelab.attention(bert, "The cat ignored the ball because it was tired.")
    assert looked.tokens[looked.weights[9 - 1, 11 - 1, looked.tokens.index("it")].argmax()] == "cat"
