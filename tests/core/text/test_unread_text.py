"""Text that a model cannot read, or does not read: unknown tokens, and what lies past its context."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import clozelab
from core.text.backend.loading import load_tokenizer
from core.text.backend.tokenizer import Tokenizer
from core.text.unknown import is_unreadable
from tests.support.tiny_models import SENTENCES

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
UNREADABLE = ("😍😍😍", "🤮", "ฉันชอบกินข้าว", "วันนี้ฝนตกหนัก")


def with_unreadable(colours):
    rows = "".join(f"{text}\trare\n" for text in UNREADABLE)
    colours.write_text(colours.read_text(encoding="utf-8") + rows, encoding="utf-8")
    return colours


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("🤮", True),
        ("the 🤮", True),
        ("the train ฉันชอบกินข้าว", True),
        ("the train was late 🤮", False),
        ("", False),
    ],
)
def test_a_text_is_unreadable_from_half_of_its_tokens_or_characters(tiny, text, expected):
    tokenizer = load_tokenizer(tiny("bert"))
    assert is_unreadable(tokenizer, text, tokenizer.ids(text)) == expected


def test_an_audit_names_unreadable_texts_and_compares_none(learner, colours):
    found = clozelab.audit(with_unreadable(colours), task="classification", model=learner, map=True)
    (notice,) = [each for each in found.notices if "cannot read 4 texts" in each]
    assert all(part in notice for part in (*UNREADABLE, "paraphrase-multilingual-MiniLM-L12-v2"))
    assert not {text for pair in found.duplicates + found.leaks for text in pair.texts} & set(UNREADABLE)
    assert sorted(each.example for each in found.suspects) == list(range(1, 81))
    assert [point is None for point in found.map] == [False] * 80 + [True] * 4


def test_an_audit_of_nothing_readable_is_refused(learner, tmp_path):
    rows = "".join(f"{UNREADABLE[2] * number}\t{'ab'[number % 2]}\n" for number in range(1, 21))
    (file := tmp_path / "thai.tsv").write_text("text\tlabel\n" + rows, encoding="utf-8")
    with pytest.raises(clozelab.ClozelabError, match=r"can read only 0 of the 20 texts.*multilingual"):
        clozelab.audit(file, task="classification", model=learner)


@pytest.mark.parametrize("metric", ["similarity", "bertscore"])
def test_a_metric_leaves_out_unreadable_texts(tiny, tmp_path, metric):
    def measure(outputs, references):
        for name, lines in (("outputs", outputs), ("references", references)):
            (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        found = clozelab.score(
            outputs=tmp_path / "outputs",
            references=tmp_path / "references",
            **{f"{metric}_model": tiny("bert")},
        )
        return found.rows[0][metric], " ".join(found.notices)

    value, notices = measure(["😍😍😍", SENTENCES[0]], ["🤮", SENTENCES[1]])
    assert value == pytest.approx(measure(SENTENCES[:1], SENTENCES[1:2])[0], abs=1e-5)
    assert "cannot read 2 texts" in notices
    assert measure(["😍😍😍"], ["🤮"])[0] is None


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
@given(
    parts=st.lists(st.sampled_from([*SENTENCES[:9], " " * 3000, "z" * 3000, "é東" * 900]), max_size=30),
    limit=st.integers(1, 70),
)
def test_the_kept_tokens_of_a_long_text_are_those_of_the_whole(tiny, family, parts, limit):
    tokenizer, text = load_tokenizer(tiny(family)), " ".join(parts)
    whole, (start,) = tokenizer.ids(text), tokenizer.ids_within([text], limit)
    assert (start[:limit], len(start) > limit) == (whole[:limit], len(whole) > limit)
    assert tokenizer.ids_within([text], limit, from_end=True)[0][-limit:] == whole[-limit:]


@pytest.mark.parametrize("cell", ["the train was late. ", "z"])
def test_little_of_a_huge_cell_is_tokenized(learner, colours, monkeypatch, cell):
    colours.write_text(colours.read_text() + cell * (3_000_000 // len(cell)) + "\trare\n")
    longest, plain = [], Tokenizer.ids_of_many
    monkeypatch.setattr(
        Tokenizer, "ids_of_many", lambda own, texts: longest.extend(map(len, texts)) or plain(own, texts)
    )
    clozelab.audit(colours, task="classification", model=learner)
    run = clozelab.finetune(learner, task="classification", train=colours, max_steps=1)
    clozelab.evaluate(run.run, task="classification", data=colours)
    assert max(longest) < 1_100_000
