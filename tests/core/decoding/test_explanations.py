"""The beam tree, the step inspector, scoring and many samples."""

import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers as hf

from core.decoding import requests as asking
from core.decoding.prompts import EncodedPrompt
from core.decoding.results import Filtered, Scored
from core.decoding.searches import start_search
from core.decoding.strategies import Strategy
from core.text.backend.loading import load_tokenizer
from core.text.ngrams import distinct, repetition
from tests.support.jobs import last
from tests.support.tiny_models import VOCABULARY, load_reference

LENGTH = 5


def toy(ids):
    """Three tokens and an end token, 3. The likeliest first token leads only to flat choices."""
    if not ids:
        return [0.5, 0.4, 0.099, 0.001]
    sharp = [0.02, 0.02, 0.9, 0.06] if len(ids) < 3 else [0.03, 0.03, 0.04, 0.9]
    return [0.34, 0.33, 0.32, 0.01] if ids[0] == 0 else sharp


def search_toy(tiny, strategy, length=LENGTH):
    search = start_search(
        strategy, EncodedPrompt(load_tokenizer(tiny("gpt2")), (), length, end_ids=(3,)), seed=0
    )
    while search.running:
        scores = torch.tensor([toy(each.ids) for each in search.running]).log()
        search.advance(scores, scores)
    return search


def written(request):
    return last(request.run(), asking.Generated).columns[0]


def test_a_wide_beam_finds_the_best_sequence_of_a_toy_model_where_greedy_does_not(tiny):
    bodies = [ids for length in range(LENGTH + 1) for ids in itertools.product(range(3), repeat=length)]
    every = {
        ids: math.prod(toy(ids[:index])[token] for index, token in enumerate(ids))
        for ids in (body if len(body) == LENGTH else (*body, 3) for body in bodies)
    }
    assert sum(every.values()) == pytest.approx(1)
    best = max(every, key=every.get)
    beam, greedy = (
        search_toy(tiny, each).best for each in (Strategy("beam", width=64, length_penalty=0), Strategy())
    )
    assert beam.ids == best == (1, 2, 2, 3)
    assert math.exp(beam.score) == pytest.approx(every[best])
    assert every[greedy.ids] < every[best] / 10


def test_the_first_steps_of_a_tree_worked_on_paper(tiny):
    first, second = search_toy(tiny, Strategy("beam", width=2)).steps[:2]
    assert [(node.id, node.fate) for node in first] == [
        (0, "kept"),
        (1, "kept"),
        (2, "pruned"),
        (3, "pruned"),
    ]
    assert [(node.parent, node.id, node.fate) for node in second] == [
        (1, 2, "kept"),
        (0, 0, "kept"),
        (0, 1, "pruned"),
        (0, 2, "pruned"),
    ]
    assert (second[0].score, second[0].normalised) == pytest.approx(
        (math.log(0.4 * 0.9), math.log(0.4 * 0.9) / 2)
    )


@pytest.mark.parametrize("method", ["greedy", "beam", "sample"])
def test_a_search_ends_and_says_so_when_every_token_is_banned(tiny, method):
    search = start_search(
        Strategy(method, no_repeat_ngram=1), EncodedPrompt(load_tokenizer(tiny("gpt2")), (), 9), seed=0
    )
    while search.running:
        scores = torch.zeros(len(search.running), 3)
        search.advance(scores, scores.log_softmax(-1))
    assert (sorted(search.best.ids), search.best.ending) == ([0, 1, 2], "every token banned")


def test_the_tree_traces_the_winner_and_shows_where_it_passes_greedy(tiny):
    request = asking.GenerateRequest(str(tiny("qwen2")), "The", (Strategy("beam"),), 12, trees=True)
    beam, greedy = written(request), written(replace(request, strategies=(Strategy(),)))
    assert tuple(node.id for node in beam.tree.winner()) == beam.ids
    assert beam.tree.winner()[-1].fate == "finished"
    assert beam.tree.greedy_ids == greedy.ids
    lead = np.cumsum(beam.log_probabilities) - np.cumsum(greedy.log_probabilities)
    parts, ahead = beam.tree.against_greedy()
    assert parts == beam.left_greedy
    assert lead[ahead - 1] < 0 < lead[ahead:].min()


def test_the_trace_holds_no_vocabulary(tiny):
    request = asking.GenerateRequest(str(tiny("t5")), "The", (Strategy("beam"),), 100, 100, trees=True)
    assert len(pickle.dumps(written(request))) / 100 < 4 * VOCABULARY / 3


@pytest.mark.parametrize("family", ["gpt2", "llama", "t5"])
def test_the_inspector_shows_the_distribution_that_the_reference_samples_from(tiny, family):
    settings = {"temperature": 0.8, "top_k": 200, "top_p": 0.9, "min_p": 0.05, "repetition_penalty": 1.4}
    request = asking.GenerateRequest(str(tiny(family)), "The train", (Strategy("sample", **settings),), 8, 8)
    column = written(request)
    scores = last(asking.StepRequest(request, column.ids[:6]).run(), asking.StepScores)
    stages = last(asking.FilterRequest(scores, request.strategies[0]).run(), Filtered).stages

    tokenizer = load_tokenizer(tiny(family))
    prompt = tokenizer.template.wrap(tokenizer.ids("The train"))[0]
    given = {"input_ids": [*prompt, *column.ids[:6]]}
    if family == "t5":
        given = {"input_ids": prompt, "decoder_input_ids": [0, *column.ids[:6]]}
    with torch.random.fork_rng(devices=[]):
        output = load_reference(family, tiny(family)).generate(
            **{name: torch.tensor([ids]) for name, ids in given.items()},
            generation_config=hf.GenerationConfig(
                **settings,
                do_sample=True,
                max_new_tokens=2,
                min_new_tokens=2,
                output_scores=True,
                output_logits=True,
                return_dict_in_generate=True,
            ),
        )
    own, final = (each[0][0].softmax(0)[scores.order].numpy() for each in (output.logits, output.scores))
    np.testing.assert_allclose(stages[0].probabilities, own, atol=1e-5)
    np.testing.assert_allclose(np.nan_to_num(stages[-1].probabilities), final, atol=1e-5)
    assert stages[-1].kept == np.count_nonzero(final)
    taken = scores.order.tolist().index(column.ids[6])
    assert math.log(stages[0].probabilities[taken]) == pytest.approx(column.log_probabilities[6], abs=1e-4)


def test_stages_worked_on_paper():
    logits = np.log(np.array([0.125, 0.5, 0.125, 0.25], np.float32))
    scores = asking.StepScores(logits, logits, np.array([1, 3, 0, 2]), str)
    stages = {
        each.name: each
        for each in last(asking.FilterRequest(scores, Strategy("sample", top_p=0.75)).run(), Filtered).stages
    }
    assert stages["Model"].entropy == pytest.approx(1.75)
    assert stages["Model"].cumulative == pytest.approx([0.5, 0.75, 0.875, 1])
    assert list(stages) == ["Model", "Top-p"]
    assert stages["Top-p"].removed == pytest.approx(0.25)
    assert stages["Top-p"].cumulative == pytest.approx([2 / 3, 1])


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_a_persons_continuation_gets_the_references_loss(tiny, family):
    tokenizer, reference = load_tokenizer(tiny(family)), load_reference(family, tiny(family))
    column = asking.GenerateRequest(str(tiny(family)), "The train", (Strategy(),))
    scored = last(asking.ScoreRequest(column, "was late").run(), Scored).continuation
    prompt, rest = tokenizer.template.wrap(tokenizer.ids("The train"))[0], tokenizer.ids(" was late")
    ids, labels = (prompt, rest) if family == "t5" else (prompt + rest, [-100] * len(prompt) + rest)
    loss = reference(torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
    assert scored.perplexity == pytest.approx(math.exp(loss), rel=1e-4)


def test_diversity_worked_on_paper():
    assert distinct(["abab"], 2) == pytest.approx(2 / 3)
    assert distinct(["abc", "abd"], 2) == pytest.approx(3 / 4)
    assert distinct(["a"], 2) is None
    assert (repetition("abababab"), repetition("abc")) == (pytest.approx(3 / 5), 0)


def test_many_samples_are_the_columns_texts_under_successive_seeds(tiny):
    strategies = Strategy(), Strategy("sample", temperature=0.3), Strategy("sample", temperature=2)
    columns = tuple(
        asking.GenerateRequest(str(tiny("gpt2")), "The", (each,), 10, seed=5) for each in strategies
    )
    greedy, cool, hot = last(asking.SamplesRequest(columns, 40).run(), asking.Sampled).sets
    assert hot.samples[35].ids == written(replace(columns[2], seed=40)).ids
    assert greedy.diversity <= 1 / 40 < cool.diversity < hot.diversity
    assert greedy.likelihood > cool.likelihood > hot.likelihood
    weights = [len(each.ids) - 1 for each in cool.samples]
    assert np.average(cool.own_diversity, weights=weights) == pytest.approx(cool.diversity)
