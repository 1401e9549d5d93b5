"""tokenizer_config.json overrules tokenizer.json, as it does in `transformers`."""

import json
import shutil

import pytest
import transformers as hf
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from core.data.examples import Example
from core.jobs.errors import ClozelabError
from core.tasks.shared.encoding import encode_examples
from core.text.backend.loading import load_tokenizer
from tests.support.jobs import value_of
from tests.support.tiny_models import SENTENCES, edit_json, tokenizer_for

TEXTS = ["The Train, Zoë's café!", "we missed  the ferry", "日本語 too"]
CHAT = "{% for each in messages %}<s>[INST] {{ each.content }}</s>Answer:{% endfor %}"


@pytest.fixture
def configured(tiny, tmp_path):
    def folder(family, **settings):
        for name in ("config.json", "tokenizer.json"):
            shutil.copy(tiny(family) / name, tmp_path)
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
        return tmp_path

    return folder


def assert_same_ids(folder, texts=TEXTS):
    ours, reference = load_tokenizer(folder), hf.AutoTokenizer.from_pretrained(folder)
    assert [ours.template.wrap(ours.ids(text))[0] for text in texts] == reference(texts).input_ids


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("bert", {"do_lower_case": False}),
        ("bert", {"strip_accents": False, "tokenizer_class": "BertTokenizerFast"}),
        ("distilbert", {"tokenize_chinese_chars": False}),
        ("roberta", {"add_prefix_space": True}),
        ("gpt2", {"add_prefix_space": True}),
        ("xlm-roberta", {"add_prefix_space": False}),
    ],
)
def test_a_setting_that_disagrees_with_the_file_wins(configured, tiny, family, settings):
    folder = configured(family, **settings)
    assert_same_ids(folder)
    assert load_tokenizer(folder).ids_of_many(TEXTS) != load_tokenizer(tiny(family)).ids_of_many(TEXTS)


def test_a_file_holds_as_it_is_under_the_general_class(configured):
    assert_same_ids(configured("bert", do_lower_case=False, tokenizer_class="PreTrainedTokenizerFast"))


def test_t5_marks_every_word_whatever_its_file_says(configured):
    folder, backend = configured("t5", legacy=False, extra_ids=0), tokenizer_for("t5")
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    backend.save(str(folder / "tokenizer.json"))
    assert_same_ids(folder)


@pytest.mark.parametrize("settings", [{"legacy": False}, {"legacy": True}, {}, {"add_prefix_space": False}])
def test_sentencepiece_in_a_chat(configured, settings):
    folder = configured("llama", tokenizer_class="LlamaTokenizer", chat_template=CHAT, **settings)
    backend = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=["<unk>", "<s>", "</s>"], show_progress=False
    )
    backend.train_from_iterator([*SENTENCES, "[INST] Answer:"], trainer)
    backend.pre_tokenizer = None  # as Llama 2's file has it
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s> $B", [("<s>", 1)])
    backend.save(str(folder / "tokenizer.json"))

    assert_same_ids(folder, ["The train", " the ferry"])
    ours, messages = load_tokenizer(folder), [{"role": "user", "content": "The train"}]
    assert (
        ours.chat_ids("The train")
        == hf.AutoTokenizer.from_pretrained(folder).apply_chat_template(messages)["input_ids"]
    )
    assert ours.chat_ids("a </s> b").count(2) == 1


def test_a_bare_vocabulary_takes_its_start_token_and_added_tokens_from_the_settings(configured):
    added = {"600": {"content": "zzyzx", "special": False, "normalized": True}}
    folder = configured("gpt2", add_bos_token=True, added_tokens_decoder=added)
    (folder / "tokenizer.json").unlink()
    tokenizer_for("gpt2").model.save(str(folder))
    assert_same_ids(folder, ["the zzyzx train"])


def test_a_long_text_loses_the_side_that_the_settings_name(configured):
    folder = configured("bert", truncation_side="left")
    ((ids, _),) = value_of(encode_examples(load_tokenizer(folder), [Example(SENTENCES[0])], 8, "a"))
    assert (
        ids == hf.AutoTokenizer.from_pretrained(folder)(SENTENCES[0], truncation=True, max_length=8).input_ids
    )


@pytest.mark.parametrize("where", ["tokenizer_config.json", "config.json"])
@pytest.mark.parametrize("name", ["BertJapaneseTokenizer", "KoBertTokenizer"])
def test_an_unknown_class_beside_a_bare_vocabulary_is_refused_by_name(configured, where, name):
    folder = configured("bert")
    (folder / "tokenizer.json").unlink()
    tokenizer_for("bert").model.save(str(folder))
    edit_json(folder / where, tokenizer_class=name)
    with pytest.raises(ClozelabError, match=name):
        load_tokenizer(folder)


def test_a_setting_of_the_wrong_kind_is_named(configured):
    with pytest.raises(ClozelabError, match=r"tokenizer_config\.json .*strip_accents"):
        load_tokenizer(configured("bert", strip_accents=[]))


THINKING = """{% if tools is not none or documents is not none %}Tools.{% endif %}
{% for each in messages %}{{ each.role }}: {{ each.content }}
{% endfor %}
{% if add_generation_prompt %}assistant:
{% if enable_thinking is defined and enable_thinking is false %}<think></think>{% endif %}
{% endif %}"""


def test_a_chat_has_no_tools_and_does_not_think_first(configured):
    folder = configured("qwen3", tokenizer_class="PreTrainedTokenizerFast", chat_template=THINKING)
    ours, reference = load_tokenizer(folder), hf.AutoTokenizer.from_pretrained(folder)
    expected = reference.apply_chat_template(
        [{"role": "user", "content": "Hello"}], add_generation_prompt=True, enable_thinking=False
    )
    assert ours.chat_ids("Hello") == expected["input_ids"]
    assert ours.decode(ours.chat_ids("Hello")) == "user: Hello\nassistant:\n<think></think>"
