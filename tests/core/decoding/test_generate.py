import shutil

import pytest
import torch
import transformers as hf

from core.decoding.lockstep import lockstep
from core.decoding.requests import Generated, GenerateRequest
from core.decoding.searches import Limits, start_search
from core.decoding.strategies import DEFAULT_STRATEGIES, Strategy
from core.jobs.errors import ClozelabError
from core.models.shared import shared_model
from core.text.loading import load_tokenizer
from tests.support.jobs import last, notices, value_of
from tests.support.tiny_models import CONTEXT, GENERATORS, SENTENCES, edit_json, load_reference

SEARCHES = (
    Strategy(),
    Strategy("beam", width=4),
    Strategy("beam", width=2, length_penalty=0.0),
    Strategy("beam", width=3, length_penalty=2.0),
)


def columns(model, prompt, strategies=DEFAULT_STRATEGIES, **settings):
    return last(
        GenerateRequest(str(model), prompt, tuple(strategies), device="cpu", **settings).run(), Generated
    ).columns


def reference_ids(reference, prompt_ids, strategy, **settings):
    if strategy.method == "beam":
        settings |= {"num_beams": strategy.width, "length_penalty": strategy.length_penalty}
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
    strategies = (*DEFAULT_STRATEGIES, Strategy("sample"), *SEARCHES[2:])
    together = columns(tiny(family), "The train", strategies, max_new_tokens=20, seed=3)
    alone = [columns(tiny(family), "The train", [each], max_new_tokens=20, seed=3)[0] for each in strategies]
    assert [column.ids for column in together] == [column.ids for column in alone]
    assert (
        columns(tiny(family), "The train", [Strategy("sample")], max_new_tokens=20, seed=4)[0].ids
        != alone[5].ids
    )


@pytest.mark.parametrize("family", GENERATORS)
def test_prompts_of_different_lengths_give_what_they_give_alone(tiny, family):
    model = value_of(shared_model(str(tiny(family)), "cpu"))

    def searches():
        return [
            start_search(strategy, Limits(length), tuple(prompt_ids(tiny(family), prompt)), seed=1)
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


def test_an_encoder_is_refused(tiny):
    with pytest.raises(ClozelabError, match="is an encoder"):
        columns(tiny("bert"), "The")
