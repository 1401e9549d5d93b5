"""Tokenizers that come only as SentencePiece's own files, against `transformers`."""

import io
import json
import shutil

import pytest
import sentencepiece
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

from core.jobs.errors import ClozelabError
from core.text.backend.loading import load_tokenizer
from tests.support.tiny_models import SENTENCES

WORDS = [*sorted({word for line in SENTENCES[:60] for word in line.split()}), "ﬁne", "Ａb", "é", "日"]
TEXTS = st.lists(st.sampled_from([*WORDS, " ", "\n", "\t"]), max_size=12).map(" ".join)
GERMAN = ["Der alte Wärter öffnete die Tür", "Über dem Meer flog eine Möwe", "Das Schiff fährt nach Süden"]


def trained(sentences, size, **options):
    content = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences), model_writer=content, vocab_size=size, minloglevel=2, **options
    )
    return content.getvalue()


def write(folder, family, settings, files):
    (folder / "config.json").write_text(json.dumps({"model_type": family}), encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(settings), encoding="utf-8")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return load_tokenizer(folder), hf.AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module", params=["deberta-v2", "t5", "mt5"])
def pair(request, tmp_path_factory):
    folder, family = tmp_path_factory.mktemp("spm"), request.param
    if family == "deberta-v2":
        names = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
        content = trained(SENTENCES, 400, pad_id=0, bos_id=1, eos_id=2, unk_id=3, **names)
        return write(folder, family, {"do_lower_case": False, "vocab_type": "spm"}, {"spm.model": content})
    own = [f"▁<extra_id_{number}>" for number in range(5)] * (family == "mt5")
    content = trained(SENTENCES, 400, pad_id=0, eos_id=1, unk_id=2, bos_id=-1, user_defined_symbols=own)
    return write(folder, family, {"extra_ids": 0 if own else 7}, {"spiece.model": content})


@given(first=TEXTS, second=TEXTS.filter(str.strip))
def test_the_ids_are_those_of_transformers(pair, first, second):
    ours, theirs = pair
    assert ours.template.wrap(ours.ids(first))[0] == theirs(first).input_ids
    assert ours.template.wrap(ours.ids(first), ours.ids(second))[0] == theirs(first, second).input_ids


def test_masks_and_sentinels_are_found_and_typed_ones_stay_text(pair):
    ours, theirs = pair
    if theirs.mask_token:
        assert ours.mask_id == theirs.mask_token_id
    else:
        assert ours.sentinels[3] in theirs("a <extra_id_3>").input_ids
    assert not set(ours.ids("a <extra_id_3> [MASK] </s>")) & {
        ours.mask_id,
        *ours.sentinels,
        *ours.template.closing,
    }


LLAMA = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("xlm-roberta", {}),
        ("xlm-roberta", {"add_prefix_space": False}),
        ("camembert", {}),
        ("llama", LLAMA),
        ("llama", LLAMA | {"legacy": True, "add_eos_token": True}),
        ("llama", LLAMA | {"add_prefix_space": False, "add_bos_token": False}),
        ("llama", {"tokenizer_class": "LlamaTokenizer"}),
        ("llama", {}),
    ],
)
def test_the_files_of_xlm_r_camembert_and_llama(tmp_path, family, settings):
    if family == "llama":
        options = {
            "byte_fallback": True,
            "normalization_rule_name": "identity",
            "user_defined_symbols": "<pre>",
        }
        options |= {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True}
        lines = [*SENTENCES, *["a    b"] * 50]
        files = {"tokenizer.model": trained(lines, 700, model_type="bpe", **options)}
    else:
        files = {"sentencepiece.bpe.model": trained(SENTENCES, 400)}
    ours, theirs = write(tmp_path, family, settings, files)
    texts = [*SENTENCES, *GERMAN, *WORDS, " a     b\n\tc ", "a<pre>the end"]
    assert [ours.template.wrap(ours.ids(text))[0] for text in texts] == theirs(texts).input_ids
    assert (
        ours.template.wrap(ours.ids("a ship"), ours.ids("the sea"))[0]
        == theirs("a ship", "the sea").input_ids
    )
    assert (ours.mask_id, ours.size) == (theirs.mask_token_id, len(theirs))
    assert ours.decode(ours.ids(SENTENCES[0])) == theirs.decode(ours.ids(SENTENCES[0]))
    assert theirs.convert_tokens_to_ids("</s>") not in ours.ids("a </s> b")


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    files = {"source.spm": trained(SENTENCES, 400), "target.spm": trained(GERMAN, 40)}
    models = [sentencepiece.SentencePieceProcessor(model_proto=content) for content in files.values()]
    pieces = [model.id_to_piece(index) for model in models for index in range(3, len(model))]
    entries = dict.fromkeys(
        ["</s>", "<unk>", *(each for each in pieces if each != "▁the"), ">>deu<<", "<pad>"]
    )
    files["vocab.json"] = json.dumps({piece: index for index, piece in enumerate(entries)}).encode()
    return write(tmp_path_factory.mktemp("marian"), "marian", {"source_lang": "en"}, files)


@pytest.mark.filterwarnings("ignore:Recommended")
@given(text=TEXTS)
def test_marian_splits_each_language_in_its_own_way(marian, text):
    ours, theirs = marian
    for source in (text, f">>deu<< the {text}"):
        assert ours.template.wrap(ours.ids(source))[0] == theirs(source).input_ids
        assert (
            [token.id for token in ours.encode(source)] == ours.ids_of_many([source])[0] == ours.ids(source)
        )
    for target in GERMAN:
        assert [*ours.for_output.ids(target), 0] == theirs(text_target=target).input_ids
        assert ours.decode(ours.for_output.ids(target)) == target
    assert ours.size == len(theirs)


@pytest.mark.parametrize(
    ("content", "message"), [(b"not a model", "no SentencePiece model"), (None, "no Unigram model")]
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, content, message):
    with pytest.raises(ClozelabError, match=f"spiece.model .*{message}"):
        write(tmp_path, "t5", {}, {"spiece.model": content or trained(SENTENCES, 200, model_type="bpe")})


@pytest.mark.real_models
def test_t5s_own_file_gives_the_ids_of_its_tokenizer_json(real, tmp_path):
    from huggingface_hub import hf_hub_download

    whole = load_tokenizer(real("t5-small"))
    shutil.copy(hf_hub_download("google-t5/t5-small", "spiece.model"), tmp_path)
    shutil.copy(real("t5-small") / "config.json", tmp_path)
    ours, texts = load_tokenizer(tmp_path), [*SENTENCES, *GERMAN, *WORDS]
    assert (ours.ids_of_many(texts), ours.sentinels) == (whole.ids_of_many(texts), whole.sentinels)


def test_it_opens_again_when_saved_without_its_model(pair, tmp_path):
    pair[0].save(tmp_path)
    assert load_tokenizer(tmp_path).ids(SENTENCES[0]) == pair[0].ids(SENTENCES[0])
