import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
import transformers as hf
from hypothesis import given, settings
from hypothesis import strategies as st

from core.data.corpora.corpus import Corpus
from core.jobs.errors import ClozelabError
from core.models.sources.listing import ModelsListed, list_models
from core.models.sources.locating import fetch_model, locate
from core.storage.paths import tokenizers_folder
from core.text.backend.building import build_tokenizer
from core.text.backend.loading import load_tokenizer, prepare
from core.text.backend.replay import Replay
from core.text.backend.settings import TokenizerSettings
from core.text.spelling import Scheme
from core.text.vocabulary import TRAINABLE
from core.tokenizing import requests as asking
from core.tokenizing import results
from tests.support.jobs import last, notices
from tests.support.tiny_models import SAMPLE, SENTENCES

FRAGMENTS = [
    " ",
    "  ",
    "\n",
    "the",
    "ing",
    "aaa",
    "Zoë's",
    "👩🏽‍🚀",
    "e\u0301",
    "日本語",
    "שלום",
    "\ud83d",
    "</s>",
    "[MASK]",
    "##",
    "12",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=8).map("".join)


def check_replay(tokenizer, examples):
    replay = Replay(tokenizer)

    @settings(max_examples=examples)
    @given(TEXTS)
    def check(text):
        assert list(map(tokenizer.backend.token_to_id, replay.steps(text)[-1].pieces)) == tokenizer.ids(text)

    check()


def train(corpus, size, **options):
    return last(asking.TrainTokenizersRequest(corpus, size, **options).run(), results.TokenizersTrained)


@pytest.mark.parametrize("family", ["bert", "gpt2", "roberta", "t5", "xlm-roberta"])
def test_the_replay_ends_in_the_tokenizers_own_ids(tiny, family):
    check_replay(load_tokenizer(tiny(family)), 150)


@pytest.mark.real_models
@pytest.mark.parametrize(
    "name", ["bert-base-uncased", "bert-base-cased", "gpt2", "t5-small", "SmolLM2-135M-Instruct"]
)
def test_the_replay_ends_in_a_real_tokenizers_own_ids(real, name):
    check_replay(load_tokenizer(real(name)), 500)


@pytest.mark.parametrize(
    "options", [{"byte_fallback": True}, {"fuse_unk": True}, {"end_of_word_suffix": "</w>"}]
)
def test_the_replay_follows_other_kinds_of_bpe(options):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>", **options))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    suffix = {key: value for key, value in options.items() if key == "end_of_word_suffix"}
    specials = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
    backend.train_from_iterator(
        SENTENCES,
        tokenizers.trainers.BpeTrainer(
            vocab_size=600, special_tokens=specials, show_progress=False, **suffix
        ),
    )
    backend.add_tokens(["ing"])
    check_replay(prepare(backend, TokenizerSettings(), {}), 100)


@pytest.mark.real_models
def test_steps_worked_on_paper(real):
    def steps(name, word):
        real(name)
        return last(asking.ReplayRequest(name, word).run(), results.Replayed).steps

    assert [each.labels for each in steps("bert-base-uncased", "Giraffe")] == [
        ("giraffe",),
        ("gi", "raffe"),
        ("gi", "##raf", "fe"),
        ("gi", "##raf", "##fe"),
    ]
    # GPT-2's merges.txt begins: "Ġ t", "Ġ a", "h e", "i n", "r e", "o n", "Ġt he".
    assert [each.reason for each in steps("gpt2", " the")[2:]] == [
        "Merge 1: ␣ + t",
        "Merge 3: h + e",
        "Merge 7: ␣t + he",
    ]


def test_a_word_dictionary_has_only_whole_words(tiny):
    text = "Thé zebras, the 😀"
    result = last(asking.TokenizeRequest(str(tiny("bert")), text, whole_words=True).run(), results.Tokenized)
    assert [(each.label, text[each.start : each.end]) for each in result.encoded] == [
        ("the", "Thé"),
        ("[UNK]", "zebras"),
        (",", ","),
        ("the", "the"),
        ("[UNK]", "😀"),
    ]
    assert (result.unknown, result.words) == (2, 5)


def test_merges_worked_on_paper():
    # ab is the most frequent pair (3 + 2 + 1), then ab + c (3 + 2), and then abc + d (3).
    trained = train(Corpus(typed="\n".join(["abcd"] * 3 + ["abc"] * 2 + ["ab", "xy"])), 300)
    assert trained.vocabularies[Scheme.BYTE_LEVEL].merges[:3] == (("a", "b"), ("ab", "c"), ("abc", "d"))
    pieces = trained.vocabularies[Scheme.WORDPIECE]
    assert pieces.entries[pieces.least_size :][:3] == ("ab", "abc", "abcd")
    assert pieces.origin(pieces.least_size) == "a + ##b"
    assert trained.vocabularies[Scheme.WORDS].entries[5:] == ("abcd", "abc", "ab", "xy")
    assert [(each.size, round(7 * each.unknown_rate)) for each in trained.curves[Scheme.WORDS]] == [
        (5, 7),
        (6, 4),
        (7, 2),
        (8, 1),
        (9, 0),
    ]
    assert trained.curves[Scheme.BYTE_LEVEL][0].tokens_per_word == pytest.approx(22 / 7)
    assert not trained.held_out


@pytest.mark.parametrize("scheme", TRAINABLE)
def test_the_slider_gives_what_training_to_that_size_gives(scheme):
    large, small = (train(Corpus(SAMPLE), size).vocabularies[scheme] for size in (900, 400))
    assert build_tokenizer(large, 400).backend.to_str() == build_tokenizer(small, 400).backend.to_str()
    check_replay(build_tokenizer(large, 400), 30)


def test_the_curves_are_measured_on_text_that_was_not_trained_on():
    lines = [f"unique{chr(97 + n % 26)}{chr(97 + n // 26)} common" for n in range(100)]
    trained = train(Corpus(typed="\n".join(lines)), 1000)
    assert (trained.held_out, trained.measured_words) == (True, 20)
    assert trained.curves[Scheme.WORDS][-1].unknown_rate == 0.5
    assert trained.curves[Scheme.BYTE_LEVEL][0].unknown_rate == 0


def test_bad_corpora(tmp_path):
    assert "alphabet alone" in notices(asking.TrainTokenizersRequest(Corpus(SAMPLE), 20).run())
    for content, message in ((b" \n", "no words in a.txt"), (b"%PDF-1.4", "Save it as plain text")):
        (tmp_path / "a.txt").write_bytes(content)
        with pytest.raises(ClozelabError, match=message):
            train(Corpus(tmp_path / "a.txt"), 100)


@pytest.mark.parametrize("scheme", TRAINABLE)
def test_a_saved_tokenizer_is_listed_and_loads_in_the_reference(scheme):
    vocabulary, text = train(Corpus(SAMPLE), 600).vocabularies[scheme], "The zebras' Café 日本"
    request = asking.SaveTokenizerRequest(vocabulary, 500, "<mine>/1", "topics")
    folder, again = (last(request.run(), results.TokenizerSaved).folder for _ in range(2))
    assert folder != again
    listed = last(list_models(), ModelsListed)
    assert [entry.title for entry in listed.tokenizers.entries if not entry.repo] == ["<mine>/1"] * 2
    assert str(folder) not in listed.models.on_disk

    tokens = last(asking.TokenizeRequest(str(folder), text).run(), results.Tokenized).encoded
    assert tokens == last(asking.TrialRequest(vocabulary, 500, text).run(), results.Tokenized).encoded
    reference = hf.AutoTokenizer.from_pretrained(folder)
    assert reference(text).input_ids == [2, *(token.id for token in tokens), 3]
    assert (len(reference), reference.mask_token_id) == (500, 4)


def test_a_tokenizer_of_format_1_opens():
    folder = shutil.copytree(
        Path(__file__).parents[2] / "fixtures" / "tokenizer-v1", tokenizers_folder() / "old"
    )
    assert [each.title for each in last(list_models(), ModelsListed).tokenizers.entries][
        -1
    ] == "A tiny WordPiece"
    assert last(asking.TokenizeRequest(str(folder), "Lowest").run(), results.Tokenized).pieces == (
        "low",
        "##est",
    )


def test_a_tokenizer_downloads_without_its_weights_whatever_the_architecture(hub, tiny, tmp_path):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "other")
    (folder / "config.json").write_text(json.dumps({"model_type": "unheard-of"}))
    hub.offer("some/model", folder)
    list(fetch_model("some/model", tokenizer_only=True))
    assert {path.name for path in locate("some/model", tokenizer_only=True).iterdir()} == {
        "config.json",
        "generation_config.json",
        "tokenizer.json",
    }
    with pytest.raises(ClozelabError, match="not been downloaded"):
        locate("some/model")


def test_the_command_counts_code_points_and_needs_no_torch(tiny):
    program = "import sys, app.commands.parser as p; p.run_command(sys.argv[1:]); "
    program += "assert 'torch' not in sys.modules"
    arguments = ["tokenize", "--model", str(tiny("gpt2")), "--json", "😀 the"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, check=True)
    *emoji, word = json.loads(done.stdout)["tokens"]
    assert [(each["start"], each["end"]) for each in emoji] == [(0, 1)] * 4
    assert word == {"id": load_tokenizer(tiny("gpt2")).ids(" the")[0], "token": "Ġthe", "start": 2, "end": 5}
