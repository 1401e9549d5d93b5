import re
import shutil
from types import SimpleNamespace

import pytest
import torch
import transformers as hf

import clozelab
from core.decoding.lockstep import lockstep
from core.decoding.prompts import EncodedPrompt, encode_prompt
from core.decoding.requests import GenerateRequest
from core.decoding.results import Generated
from core.decoding.searches import start_search
from core.decoding.strategies import DEFAULT_STRATEGIES, Strategy
from core.jobs.errors import ClozelabError
from core.models.shared import shared_model
from core.storage.compute import Compute
from core.text.backend.loading import load_tokenizer
from core.text.chat import ChatTemplate
from core.text.tokens import common_prefix
from tests.support.jobs import finish, last, notices, value_of
from tests.support.references import masked_scores
from tests.support.tiny_models import CONTEXT, GENERATORS, SENTENCES, edit_json, load_reference

SEARCHES = (
    Strategy(),
    Strategy("beam", width=4),
    Strategy("beam", width=2, length_penalty=0.0),
    Strategy("beam", width=3, length_penalty=2.0),
    Strategy(repetition_penalty=1.5, no_repeat_ngram=2),
    Strategy("beam", width=3, repetition_penalty=1.3, no_repeat_ngram=2),
)


def columns(model, prompt, strategies=DEFAULT_STRATEGIES, **settings):
    return last(
        GenerateRequest(str(model), prompt, tuple(strategies), compute=Compute("cpu"), **settings).run(),
        Generated,
    ).columns


def reference_ids(reference, prompt_ids, strategy, **settings):
    if strategy.method == "beam":
        settings |= {"num_beams": strategy.width, "length_penalty": strategy.length_penalty}
    settings |= {
        "repetition_penalty": strategy.repetition_penalty,
        "no_repeat_ngram_size": strategy.no_repeat_ngram,
    }
    ids = torch.tensor([prompt_ids])
    output = reference.generate(
        ids, attention_mask=torch.ones_like(ids), do_sample=False, pad_token_id=0, **settings
    )
    return tuple(output[0, 1 if reference.config.is_encoder_decoder else len(prompt_ids) :].tolist())


def prompt_ids(folder, prompt):
    tokenizer = load_tokenizer(folder)
    return tokenizer.template.wrap(tokenizer.ids(prompt))[0]


@pytest.mark.parametrize("min_new_tokens", [0, 5])
@pytest.mark.parametrize("family", GENERATORS)
def test_searches_match_the_reference_when_some_end_early(tiny, tmp_path, family, min_new_tokens):
    # A random model never writes its end token, so tokens that it likes are made end tokens.
    folder = shutil.copytree(tiny(family), tmp_path / family)
    liked = [column.ids[2] for column in columns(tiny(family), SENTENCES[0][:20], max_new_tokens=3)]
    edit_json(
        folder / "generation_config.json", eos_token_id=sorted({liked[0], liked[1]}), _from_model_config=None
    )
    reference, limits = (
        load_reference(family, folder),
        {"max_new_tokens": 12, "min_new_tokens": min_new_tokens},
    )
    endings = set()
    for prompt in (sentence[:20] for sentence in SENTENCES[:6]):
        for strategy, column in zip(SEARCHES, columns(folder, prompt, SEARCHES, **limits), strict=True):
            assert column.ids == reference_ids(reference, prompt_ids(folder, prompt), strategy, **limits)
            endings.add(column.ending)
    assert min_new_tokens or "end token" in endings


@pytest.mark.real_models
@pytest.mark.parametrize(
    ("name", "prompts"),
    [
        ("gpt2", ["The best thing about", "Thanks for reading, and see you next time."]),
        ("distilgpt2", ["In 1969, people first", "def add(a, b):"]),
        ("pythia-70m", ["In 1969, people first", "def add(a, b):\n    "]),
        ("t5-small", ["translate English to German: The house is wonderful.", f"summarize: {SENTENCES[3]}"]),
        ("flan-t5-small", ["Answer the question: why is the sky blue?", "Write a sentence about a dog. "]),
    ],
)
def test_real_models_match_the_reference(real, name, prompts):
    folder = real(name)
    reference = load_reference("t5" if "t5" in name else "gpt2", folder)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    for prompt in prompts:
        for strategy, column in zip(
            SEARCHES[:2], columns(name, prompt, SEARCHES[:2], max_new_tokens=24), strict=True
        ):
            assert column.ids == reference_ids(
                reference, tokenizer(prompt).input_ids, strategy, max_new_tokens=24
            )
            assert column.text == tokenizer.decode(
                column.ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )


@pytest.mark.parametrize("family", GENERATORS)
def test_a_column_does_not_depend_on_its_neighbours(tiny, family):
    strategies = (*DEFAULT_STRATEGIES, Strategy("sample"), *SEARCHES[4:])
    together = columns(tiny(family), "The train", strategies, max_new_tokens=20, seed=3)
    alone = [columns(tiny(family), "The train", [each], max_new_tokens=20, seed=3)[0] for each in strategies]
    assert [column.ids for column in together] == [column.ids for column in alone]
    assert (
        columns(tiny(family), "The train", [Strategy("sample")], max_new_tokens=20, seed=4)[0].ids
        != alone[5].ids
    )


@pytest.mark.parametrize("family", GENERATORS)
def test_prompts_of_different_lengths_give_what_they_give_alone(tiny, family):
    model = value_of(shared_model(str(tiny(family)), Compute("cpu")))

    def searches():
        return [
            start_search(
                strategy,
                EncodedPrompt(model.tokenizer, tuple(prompt_ids(tiny(family), prompt)), length),
                seed=1,
            )
            for prompt, length in (("A", 4), (SENTENCES[1][:40], 12), ("The train was", 9))
            for strategy in DEFAULT_STRATEGIES[:3]
        ]

    together, alone = searches(), searches()
    for group in (together, *([search] for search in alone)):
        list(lockstep(model, group))
    assert [search.best.ids for search in together] == [search.best.ids for search in alone]


def test_reported_probabilities_are_the_models_own(tiny):
    (column,) = columns(
        tiny("gpt2"), "The", [Strategy("sample", temperature=0.5, top_k=5)], max_new_tokens=10
    )
    prompt = prompt_ids(tiny("gpt2"), "The")
    logits = load_reference("gpt2", tiny("gpt2"))(torch.tensor([[*prompt, *column.ids]])).logits[0]
    expected = logits[len(prompt) - 1 : -1].log_softmax(-1)[range(len(column.ids)), column.ids]
    assert column.log_probabilities == pytest.approx(expected.tolist(), abs=1e-4)


def test_an_empty_prompt_begins_from_the_start_token(tiny):
    expected = reference_ids(load_reference("gpt2", tiny("gpt2")), [0], Strategy(), max_new_tokens=5)
    assert columns(tiny("gpt2"), "", [Strategy()], max_new_tokens=5)[0].ids == expected


@pytest.mark.parametrize(
    ("words", "new", "written", "notice"),
    [(50, 30, CONTEXT - 50, "stops after 14"), (200, 10, 10, "only the last 54")],
)
def test_beyond_the_context(tiny, words, new, written, notice):
    events = list(
        GenerateRequest(str(tiny("gpt2")), " the" * words, max_new_tokens=new, min_new_tokens=new).run()
    )
    assert {len(column.ids) for column in last(events, Generated).columns} == {written}
    assert notice in notices(events)


def test_an_encoder_writes_by_filling_the_first_of_its_appended_masks(tiny):
    reference, written = load_reference("bert", tiny("bert")), prompt_ids(tiny("bert"), "The train")[:-1]
    start = len(written)
    for _ in range(5):
        written.append(int(masked_scores(reference, [*written, 4, 4, 3], len(written)).argmax()))
    strategies = Strategy(model=str(tiny("bert")), masks=2), Strategy()
    encoder, decoder = columns(tiny("gpt2"), "The train", strategies, max_new_tokens=5)
    assert encoder.ids == tuple(written[start:])
    assert decoder == columns(tiny("gpt2"), "The train", [Strategy()], max_new_tokens=5)[0]


@pytest.mark.real_models
@pytest.mark.parametrize(
    ("method", "stop"), [("greedy", "."), ("greedy", "n stand"), ("beam", "\n"), ("beam", "g i")]
)
def test_stop_strings_match_the_reference(real, method, stop):
    folder, prompt = real("gpt2"), "The old lighthouse keeper opened the door and saw"
    reference, tokenizer = load_reference("gpt2", folder), hf.AutoTokenizer.from_pretrained(folder)
    strategy = Strategy(method, stop=(stop,))
    (column,) = columns(folder, prompt, [strategy], max_new_tokens=12)
    limits = {"max_new_tokens": 12, "stop_strings": [stop], "tokenizer": tokenizer}
    assert column.ids == reference_ids(reference, tokenizer(prompt).input_ids, strategy, **limits)
    assert method == "beam" or column.ending == "stop string"


@pytest.mark.parametrize("method", ["greedy", "beam", "sample"])
def test_a_branch_begins_with_the_chosen_tokens(tiny, method):
    def write(branch):
        return columns(tiny("qwen2"), "The", [Strategy(method, branch=branch)], max_new_tokens=10)[0]

    plain = write(())
    other = write((*plain.ids[:3], 77))
    assert other.ids[:4] == (*plain.ids[:3], 77)
    assert other.log_probabilities[:3] == pytest.approx(plain.log_probabilities[:3], abs=1e-4)
    assert other.left_greedy == min(3, 3 if plain.left_greedy is None else plain.left_greedy)
    if method != "beam":
        assert write(plain.ids[:4]).ids == plain.ids


def test_the_mark_is_where_a_column_parts_from_greedy(tiny):
    greedy, *others = columns(
        tiny("qwen2"), "The", [Strategy(), Strategy("beam"), Strategy("sample", top_k=2)], max_new_tokens=20
    )
    assert greedy.left_greedy is None
    assert [each.left_greedy for each in others] == [common_prefix(each.ids, greedy.ids) for each in others]


def test_a_chat_template_gives_the_references_ids_and_typed_specials_stay_text(tiny):
    ours, theirs = load_tokenizer(tiny("llama")), hf.PreTrainedTokenizerFast.from_pretrained(tiny("llama"))
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": " The {{ train }} 😀"},
    ]
    expected = theirs.apply_chat_template(messages, add_generation_prompt=True).input_ids
    assert ours.chat_ids(" The {{ train }} 😀", "Be brief.") == expected
    (column,) = columns(
        tiny("llama"), messages[1]["content"], [Strategy()], max_new_tokens=4, chat=True, system="Be brief."
    )
    assert column.ids == reference_ids(
        load_reference("llama", tiny("llama")), expected, Strategy(), max_new_tokens=4
    )

    typed = ours.chat_ids("<|turn|>")
    assert (typed.count(1), ours.decode(typed)) == (2, "user: <|turn|>\nassistant:")
    with pytest.raises(ClozelabError, match="wants a full stop"):
        ours.chat_ids("a", "Be brief")


def test_a_conversation_is_templated_as_the_reference_does_it(tiny):
    folder, turns = tiny("llama"), ["a", "the", "b"]
    theirs = hf.PreTrainedTokenizerFast.from_pretrained(folder)
    messages = [
        {"role": role, "content": text}
        for role, text in zip(["user", "assistant", "user"], turns, strict=True)
    ]
    ids = theirs.apply_chat_template(messages, add_generation_prompt=True).input_ids
    read = clozelab.next_token(folder, turns[2], history=turns[:2])
    assert read.templated_prompt == theirs.apply_chat_template(
        messages, add_generation_prompt=True, tokenize=False
    )
    (column,) = columns(folder, turns[2], [Strategy()], max_new_tokens=4, chat=True, history=tuple(turns[:2]))
    assert column.ids == reference_ids(load_reference("llama", folder), ids, Strategy(), max_new_tokens=4)
    with pytest.raises(ClozelabError, match="last answer is missing"):
        clozelab.generate(folder, "b", history=["a"])


@pytest.mark.parametrize(
    ("family", "said", "kept"), [("llama", "first 2 turns", True), ("gpt2", "no chat template", False)]
)
def test_turns_that_a_model_cannot_read_are_named(tiny, family, said, kept):
    request = GenerateRequest(
        str(tiny(family)), "b", max_new_tokens=4, chat=True, history=("x" + " the" * 200, "x", "a", "z")
    )
    model = value_of(request.open(Strategy()))
    events, encoded = finish(encode_prompt(model, request.as_prompt(), Strategy()))
    read = model.tokenizer.decode(encoded.ids)
    assert said in notices(events)
    assert ("x" in read, "z" in read) == (False, kept)


def test_a_chat_template_cannot_reach_python():
    with pytest.raises(ClozelabError, match="unsafe"):
        ChatTemplate("{{ messages.__class__.__mro__ }}", {}).render([("user", "a")], {}, prompting=True)


def test_a_long_message_is_cut_inside_its_template(tiny):
    request = GenerateRequest(str(tiny("llama")), "a" + " the" * 200, max_new_tokens=8, chat=True)
    model = value_of(request.open(Strategy()))
    events, encoded = finish(encode_prompt(model, request.as_prompt(), Strategy()))
    assert "only the last" in notices(events)
    assert len(encoded.ids) == CONTEXT - 8
    assert re.fullmatch(r"user: ?( the)+\nassistant:", model.tokenizer.decode(encoded.ids))


def test_a_cache_larger_than_memory_is_refused(tiny, monkeypatch):
    monkeypatch.setattr(
        "core.nn.cache.psutil.virtual_memory", lambda: SimpleNamespace(available=1000, total=10**10)
    )
    with pytest.raises(ClozelabError, match="fewer tokens, or narrower beams"):
        columns(tiny("gpt2"), "The")


@pytest.mark.real_models
def test_smollm2_chats_as_the_reference_does(real):
    folder, question = real("SmolLM2-135M-Instruct"), "What is the capital of France?"
    tokenizer, reference = hf.AutoTokenizer.from_pretrained(folder), load_reference("llama", folder)
    ids = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True
    ).input_ids
    for strategy, column in zip(
        SEARCHES, columns(folder, question, SEARCHES[:2], max_new_tokens=12, chat=True), strict=False
    ):
        assert column.ids == reference_ids(reference, ids, strategy, max_new_tokens=12)
        assert (column.text, column.ending) == ("The capital of France is Paris.", "end token")


@pytest.mark.acceptance
@pytest.mark.real_models
@pytest.mark.parametrize("name", ["gpt2", "t5-small", "SmolLM2-135M-Instruct"])
def test_twenty_prompts_match_the_reference(real, name, record_property):
    folder, sentences = real(name), SENTENCES[:: len(SENTENCES) // 20][:20]
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    reference = load_reference("t5" if "t5" in name else "gpt2", folder)
    strategies = (*SEARCHES[:4], Strategy("beam", width=6, length_penalty=0.5), SEARCHES[5])
    early = 0
    for index, sentence in enumerate(sentences):
        if name == "gpt2":  # half of the prompts invite the end of the text
            prompt = f"{sentence} Thanks for reading!" if index % 2 else " ".join(sentence.split()[:4])
        else:
            prompt = (
                f"translate English to German: {sentence}"
                if name == "t5-small"
                else f"Give a title of two words: {sentence}"
            )
        ids = tokenizer(prompt).input_ids
        if tokenizer.chat_template:
            ids = tokenizer.apply_chat_template(
                [{"role": "user", "content": prompt}], add_generation_prompt=True
            ).input_ids
        for strategy, column in zip(
            strategies, columns(name, prompt, strategies, max_new_tokens=20, chat=True), strict=True
        ):
            assert column.ids == reference_ids(reference, ids, strategy, max_new_tokens=20), (
                prompt,
                strategy,
            )
            early += strategy.method == "beam" and column.ending == "end token"
    record_property("beams that ended early, of 100", early)
    assert early >= 10


@pytest.mark.real_models
def test_one_seed_gives_one_text_alone_and_among_eight_on_gpt2(real):
    real("gpt2")
    strategies = (*DEFAULT_STRATEGIES, Strategy("sample"), Strategy("sample", min_p=0.05), SEARCHES[4])
    together = columns("gpt2", "The best thing about", strategies, max_new_tokens=24, seed=11)
    for index in (2, 3, 5, 6):
        (alone,) = columns("gpt2", "The best thing about", [strategies[index]], max_new_tokens=24, seed=11)
        assert alone.ids == together[index].ids
