"""Words as the user divided them, texts beyond the context, and sets in other layouts."""

import csv
import math

import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer

import clozelab
from clozelab import ClozelabError
from core.data.probe_sets.items import SetSource
from core.data.probe_sets.reading import read_set
from tests.support.jobs import finish, notices
from tests.support.tiny_models import SENTENCES, load_reference

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
LONG = " ".join(SENTENCES[:12])


@pytest.fixture
def file(tmp_path):
    def write(*lines):
        (tmp_path / "set.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / "set.txt"

    return write


def items(*lines, **source):
    found = finish(read_set(SetSource(text="\n".join(lines), **source)))[1]
    return [item.texts + item.answers for item in found.items]


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_words_are_as_the_user_divided_them(tiny, file, family):
    texts = ["我们 今天 去 图书馆 看书", "The well-fed  cat slept.", "我们去"]
    rows = clozelab.probe(tiny(family), file(*texts)).rows
    assert [[each["word"] for each in row["words"]] for row in rows[:2]] == [
        text.split() for text in texts[:2]
    ]
    assert len(rows[2]["words"]) == 3 or family == "t5"  # whose one unknown token covers them all


@pytest.mark.parametrize(
    "lines",
    [
        ["word\tzone\titem", "cat\t2\t7", "It\t1\t8", "The\t1\t7", "left.\t2\t8"],
        ["Sentence ID,Word,RT", "1,The,300", ",cat,310", "2,It,280", ",left.,350"],
        ["word\tposition", "The\t1.0", "cat\t2.0", "It\t1.0", "left.\t2.0"],
        ["word\trt", "The\t300", "cat\t310", "", "It\t280", "left.\t350"],
        ["item,condition,word", "1,a,The", "1,a,cat", "1,b,It", "1,b,left."],
        [
            "reader,item,zone,word",
            "1,1,1,The",
            "1,1,2,cat",
            "2,1,1,The",
            "2,1,2,cat",
            "1,2,1,It",
            "1,2,2,left.",
        ],
    ],
)
def test_words_in_rows_are_joined_by_item(lines):
    assert items(*lines) == [("The cat",), ("It left.",)]


def test_rows_that_are_no_text_are_not_joined():
    events, found = finish(read_set(SetSource(text="word\ncat\ndog")))
    assert (len(found.items), "each is scored alone" in notices(events)) == (2, True)
    assert items("word", "cat", "dog", columns={"word": "1"}) == [("cat dog",)]
    assert items("item,sentence,word", "1,The cat left.,cat", "2,A dog came.,dog")[0] == ("The cat left.",)
    with pytest.raises(ClozelabError, match="line 3: “It” and “The” have the same place"):
        items("item,zone,word", "1,1,The", "1,1,It")


def test_each_row_gets_its_words_score_in_context(tiny, file, tmp_path):
    (whole,) = clozelab.probe(tiny("gpt2"), file("The big cat left.")).rows
    bits = [each["surprisal_bits"] for each in whole["words"]]
    path = file("word,zone,item", "left.,3,9", "The,1,9", "big cat,2,9", "The,1,9")
    rows = clozelab.probe(tiny("gpt2"), path, words_out=tmp_path / "words.csv").rows
    assert [row["surprisal_bits"] for row in rows] == pytest.approx(
        [bits[3], bits[0], bits[1] + bits[2], bits[0]]
    )
    saved = csv.DictReader((tmp_path / "words.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["line"], row["word"], row["zone"], row["input_item"]) for row in saved][:2] == [
        ("2", "left.", "3", "9"),
        ("3", "The", "1", "9"),
    ]


@torch.no_grad()
def in_windows(model, ids, start, room):
    """The usual sliding window, which moves on by half its length."""
    found = []
    for first in range(0, len(ids), room // 2):
        window = torch.tensor([start, *ids[first : first + room]])
        scores = model(window[None, :-1]).logits[0].log_softmax(-1).gather(1, window[1:, None])[:, 0]
        found += scores[len(found) - first :].tolist()
    return found


def test_a_decoder_reads_a_long_text_in_windows(tiny, file):
    model = load_reference("gpt2", tiny("gpt2"))
    ids = Tokenizer.from_file(str(tiny("gpt2") / "tokenizer.json")).encode(LONG, add_special_tokens=False).ids
    room = model.config.n_positions
    assert len(ids) > 2 * room
    result = clozelab.probe(tiny("gpt2"), file(LONG))
    expected = in_windows(model, ids, model.config.bos_token_id, room)
    assert result.rows[0]["log_probability"] == pytest.approx(sum(expected), rel=1e-5)
    assert "in overlapping windows" in result.notices[0]
    assert clozelab.probe(tiny("gpt2"), file(LONG), ablate=["1.1"], ablation="mean").complete


@pytest.mark.parametrize("family", ["bert", "bart"])
def test_other_models_have_a_window_around_each_word(tiny, file, family):
    texts = [" ".join(["the"] * count) for count in (140, 200)]
    shorter, longer = (
        [each["log_probability"] for each in row["words"]]
        for row in clozelab.probe(tiny(family), file(*texts)).rows
    )
    assert (len(shorter), len(longer)) == (140, 200)
    assert shorter[:70] + shorter[-70:] == pytest.approx(longer[:70] + longer[-70:], abs=1e-3)
    assert math.isfinite(clozelab.probe(tiny(family), file("zq" * 45)).rows[0]["log_probability"])


@pytest.mark.real_models
@pytest.mark.parametrize(
    ("ending", "bits"), [(["slept", "."], [8.90, 13.74]), (["slept."], [8.90, 13.74 + 6.61])]
)
def test_the_surprisals_of_distilgpt2(real, file, ending, bits):
    words = enumerate(["The", "well-fed", "cat", *ending], 1)
    path = file("word\tzone\titem", *(f"{word}\t{zone}\t1" for zone, word in words))
    rows = clozelab.probe(real("distilgpt2"), path).rows
    assert [row["surprisal_bits"] for row in rows[2:4]] == pytest.approx(bits, abs=0.005)


@pytest.mark.real_models
@pytest.mark.public_data
def test_a_natural_story_is_scored_as_transformers_scores_it(real, datasets):
    folder, path = real("distilgpt2"), datasets / "naturalstories/all_stories.tok"
    found = finish(read_set(SetSource((path,))))[1]
    assert (len(found.items), sum(len(item.rows) for item in found.items)) == (10, 10_256)
    rows = clozelab.probe(folder, path, limit=1).rows
    ids = hf.AutoTokenizer.from_pretrained(folder)(" ".join(row["word"] for row in rows)).input_ids
    expected = in_windows(hf.AutoModelForCausalLM.from_pretrained(folder), ids, 50256, 1024)
    assert (len(rows), len(ids) > 1024) == (1073, True)
    assert sum(row["log_probability"] for row in rows) == pytest.approx(sum(expected), rel=1e-5)


@pytest.mark.parametrize(
    ("lines", "columns"),
    [
        (["item\tcontext\texpected", "1\tShe was cold. She put on a\tcoat|hat"], {}),
        (["context_s1\tcontext_s2\texpected\twithin", "She was cold.\tShe put on a\tcoat|hat\tsock"], {}),
        (
            ["prompt\tanswer\tbefore", "She put on a\tcoat|hat\tShe was cold."],
            {"context": "3", "text": "1", "answer": "2"},
        ),
        (["expected\tcontext_s2\tcontext_s1", "coat|hat\tShe put on a\tShe was cold."], {}),
        (["sentence,last", "She was cold. She put on a,coat|hat"], {"answer": "last"}),
    ],
)
def test_a_context_and_the_expected_word_are_a_cloze_item(lines, columns):
    found = items(*lines, *lines[1:] * 2, columns=columns)
    assert found == [("She was cold. She put on a [MASK].", "coat", "hat")] * 3


def test_a_word_beside_a_whole_sentence_makes_no_cloze_item():
    assert items("sentence,target", "The cat left.,cat") == [("The cat left.",)]
    with pytest.raises(ClozelabError, match="not clear which"):
        items("context_aff\tcontext_neg\texpected", "A robin is a\tA robin is not a\tbird")


@pytest.mark.real_models
def test_an_encoder_fills_the_gap_at_the_end_with_a_word(real, file):
    path = file("context,expected", "The capital of France is,paris")
    assert clozelab.probe(real("bert-base-uncased"), path).rows[0]["rank"] == 1


def test_pairs_on_alternate_lines():
    lines = ["He left.", "*Him left.", "", "They are, too.", "They is, too."]
    expected = [("He left.", "Him left."), ("They are, too.", "They is, too.")]
    assert items(*lines, alternate="good-first") == expected
    assert items(*reversed(lines), alternate="bad-first") == expected[::-1]
    for given, alternate, said in (
        (lines, "bad-first", "line 2: a star marks"),
        (lines[:-1], "good-first", "line 4: this sentence has no second line"),
        (["a | b", "c"], "good-first", "line 1: pairs on alternate lines need"),
        (lines, "first", "one of good-first, bad-first"),
    ):
        with pytest.raises(ClozelabError, match=said):
            items(*given, alternate=alternate)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("item,zone,word,category/1,1,The,DET/1,2,cat,NOUN/1,3,saw,VERB/1,4,the,DET", [("The cat saw the",)]),
        ("item,zone,word,condition/1,1,He,a/1,1,She,b/1,2,left,a/1,2,ran,b", [("He left",), ("She ran",)]),
        ("subject,item,word/a,1,He/a,1,left/b,1,He/b,1,left", [("He left",)] * 2),
        (
            "item,position,word,text,answer/1,2,cat,It [MASK] on a mat.,sat/1,2,cat,It [MASK] on a mat.,lay",
            [("It [MASK] on a mat.", "sat"), ("It [MASK] on a mat.", "lay")],
        ),
        (
            "item,position,word,sentence/1,2,cat,The cat slept here./1,3,slept,The cat slept here.",
            [("The cat slept here.",)] * 2,
        ),
        ("item,word,good,bad/1,cat,Cats sleep.,Cats sleeps.", [("Cats sleep.", "Cats sleeps.")]),
        ("text,target/this film is really great,positive", [("this film is really great",)]),
        ("context,expected/Two plus two is,4", [("Two plus two is [MASK].", "4")]),
        ("context,expected/The answer was,yes", [("The answer was [MASK].", "yes")]),
        ("context,expected/She flew to,New York City", [("She flew to [MASK].", "New York City")]),
    ],
)
def test_other_columns_do_not_change_what_a_table_is(lines, expected):
    assert items(*lines.split("/")) == expected
