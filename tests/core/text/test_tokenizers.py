import json
import shutil
import sys
from itertools import takewhile

import pytest
import tokenizers
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

from core.text.backend.building import train_vocabulary
from core.text.backend.loading import load_tokenizer
from core.text.spelling import Scheme
from core.text.tokens import follow_edit
from tests.support.tiny_models import tokenizer_for

AWKWARD = [
    "Hello World, it's Zoë's café!",
    "  two  spaces\nand a line ",
    "👩🏽‍🚀 e\u0301 日本語 שלום",
    "unaffable &amp; <br />",
]
ANY_TEXT = st.text(st.characters(codec="utf-8"), max_size=30)


@pytest.fixture(scope="module")
def loaded(tiny):
    return {
        family: load_tokenizer(tiny(family)) for family in ("bert", "roberta", "xlm-roberta", "gpt2", "t5")
    }


def assert_same_ids(folder):
    ours, reference = load_tokenizer(folder), hf.AutoTokenizer.from_pretrained(folder)
    for text in AWKWARD:
        assert ours.template.wrap(ours.ids(text))[0] == reference(text).input_ids
    ids, segments = ours.template.wrap(ours.ids(AWKWARD[0]), ours.ids(AWKWARD[3]))
    pair = reference(AWKWARD[0], AWKWARD[3])
    assert ids == pair.input_ids
    assert segments == pair.get("token_type_ids", segments)


@pytest.mark.parametrize("settings", [None, {"do_lower_case": False}])
def test_only_a_vocabulary_file(tiny, tmp_path, settings):
    tokenizer_for("bert").model.save(str(tmp_path))
    shutil.copy(tiny("bert") / "config.json", tmp_path)
    if settings:
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    assert_same_ids(tmp_path)
    assert load_tokenizer(tmp_path).lowercases == (settings is None)


@pytest.mark.parametrize("family", ["gpt2", "roberta"])
def test_only_a_vocabulary_and_merges(tiny, tmp_path, family):
    tokenizer_for(family).model.save(str(tmp_path))
    shutil.copy(tiny(family) / "config.json", tmp_path)
    assert_same_ids(tmp_path)


@pytest.mark.real_models
@pytest.mark.parametrize(
    "name", ["BERT-tiny", "bert-base-cased", "roberta-base", "gpt2", "t5-small", "flan-t5-small"]
)
def test_real_tokenizers(real, name):
    assert_same_ids(real(name))


def test_stored_padding_and_truncation_are_ignored(tmp_path):
    stored = tokenizer_for("bert")
    stored.enable_padding(length=128)
    stored.enable_truncation(128)
    stored.save(str(tmp_path / "tokenizer.json"))
    tokenizer = load_tokenizer(tmp_path)
    assert (len(tokenizer.ids("the")), len(tokenizer.ids("the " * 300))) == (1, 300)


def test_typed_special_tokens_are_text(loaded):
    for tokenizer in loaded.values():
        ids = tokenizer.ids("a [SEP] <s> </s> <|endoftext|> <pad> <extra_id_0> x</s>y")
        assert not set(ids) & (tokenizer.special_ids - {tokenizer.unknown_id})


def test_a_split_character_shows_its_bytes(loaded):
    tokens = loaded["gpt2"].encode("a😀")
    assert [(token.label, token.start, token.end) for token in tokens] == [
        ("a", 0, 1),
        *((f"‹{byte}›", 1, 2) for byte in ("F0", "9F", "98", "80")),
    ]


def test_offsets_survive_a_lone_surrogate(loaded):
    text = "\ud83d 😀 the"
    for tokenizer in loaded.values():
        word = tokenizer.encode(text)[-1]
        assert text[word.start : word.end] == "the"


@given(ANY_TEXT)
def test_streamed_text_never_shows_half_a_character(loaded, text):
    ids, stream = loaded["gpt2"].ids(text), loaded["gpt2"].stream(continues_text=True)
    for count in range(len(ids) + 1):
        assert text.startswith("".join(stream.update(ids[:count])))
    assert "".join(stream.update(ids)) == text


@given(ANY_TEXT, ANY_TEXT, ANY_TEXT)
def test_a_stream_follows_a_rewritten_ending(loaded, start, first, second):
    tokenizer = loaded["gpt2"]
    stream = tokenizer.stream(continues_text=True)
    stream.update(tokenizer.ids(start + first))
    assert "".join(stream.update(tokenizer.ids(start + second))) == start + second


@pytest.mark.parametrize("family", ["bert", "t5"])
def test_decoding_agrees_with_the_library(loaded, tiny, family):
    reference = tokenizers.Tokenizer.from_file(str(tiny(family) / "tokenizer.json"))
    ids = loaded[family].ids("the unremarkable train was late")
    assert loaded[family].decode(ids) == reference.decode(ids)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("a big cat sat", ["cat"]),
        ("a cat sat down", ["cat"]),
        ("a coat sat", ["coat"]),
        ("a cute cat sat", ["cat"]),
        ("a  sat", []),
        ("Dogs bark", []),
    ],
)
def test_spans_follow_an_edit(after, expected):
    assert [
        after[start:end] for start, end in filter(None, follow_edit([(2, 5)], "a cat sat", after))
    ] == expected


@given(st.text("ab ", max_size=12), st.text("ab ", max_size=12), st.integers(0, 11), st.integers(1, 4))
def test_followed_spans_stay_inside_the_text(before, after, start, length):
    spans = [(start, start + length)] if start + length <= len(before) else []
    assert all(
        0 <= first < last <= len(after) for first, last in filter(None, follow_edit(spans, before, after))
    )


def test_training_lets_go_of_the_corpus():
    corpus = ["low lower lowest", ""]  # it stops before the end, as when it is cancelled
    holders = sys.getrefcount(corpus)
    vocabulary = train_vocabulary(Scheme.WORDS, takewhile(bool, corpus), (), 20, lowercase=True)
    assert "lowest" in vocabulary.entries
    assert sys.getrefcount(corpus) == holders
