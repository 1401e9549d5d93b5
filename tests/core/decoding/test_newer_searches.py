"""Contrastive, diverse, constrained, minimum Bayes risk and speculative decoding."""

import math
import re
import shutil
from collections import Counter
from dataclasses import replace
from itertools import product
from statistics import fmean

import pytest
import sacrebleu
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from scipy.stats import chisquare

import clozelab
from core.decoding.inspection import compare_step
from core.decoding.lockstep import lockstep
from core.decoding.prompts import EncodedPrompt, encode_prompt
from core.decoding.results import NextToken
from core.decoding.searches import start_search
from core.decoding.strategies import DEFAULT_STRATEGIES, Prompt, Strategy, parse_strategy
from core.decoding.trace import BeamTree, Node
from core.jobs.errors import ClozelabError
from core.models.shared import shared_model
from core.storage.compute import Compute
from core.text.backend.loading import load_tokenizer
from core.text.ngrams import ngrams
from tests.core.decoding.test_generate import columns, prompt_ids
from tests.support import plain_searches
from tests.support.jobs import last, value_of
from tests.support.tiny_models import GENERATORS, SENTENCES, load_reference

PROMPTS = [sentence[:length] for sentence, length in zip(SENTENCES, (9, 20, 31), strict=False)]


def model_of(folder):
    return value_of(shared_model(str(folder), Compute("cpu")))


def nudged(folder, target):
    """A model with the same tokenizer, that agrees with this one some of the time."""
    shutil.copytree(folder, target)
    generator, weights = torch.Generator().manual_seed(0), load_file(folder / "model.safetensors")
    for each in weights.values():
        if each.ndim == 2:
            each += 0.25 * each.std() * torch.randn(each.shape, generator=generator)
    save_file(weights, target / "model.safetensors", {"format": "pt"})
    return str(target)


def newer(draft):
    return [
        Strategy("sample", typical=0.8, eta=1e-3),
        Strategy("contrastive", k=3),
        Strategy("beam", groups=2),
        Strategy("beam", width=3, require=("the rain",)),
        Strategy("mbr", samples=3, top_k=5),
        Strategy("sample", top_k=8, draft=draft),
        Strategy(draft=draft, lookahead=2),
    ]


@pytest.mark.parametrize("family", GENERATORS)
def test_contrastive_search_matches_a_plain_one(tiny, family):
    folder = tiny(family)
    reference, ends, differs = load_reference(family, folder), model_of(folder).config.end_ids, False
    for prompt in PROMPTS[:2]:
        strategies = [Strategy(), *(Strategy("contrastive", alpha=alpha) for alpha in (0, 0.6))]
        greedy, unweighted, ours = columns(folder, prompt, strategies, max_new_tokens=8)
        assert unweighted.ids == greedy.ids
        assert ours.ids == plain_searches.contrastive(reference, prompt_ids(folder, prompt), 0.6, 4, 8, ends)
        assert tuple(max(step, key=lambda each: each.score).id for step in ours.reasons.contrasts) == ours.ids
        differs |= ours.ids != greedy.ids
    assert differs


@pytest.mark.parametrize("family", ["gpt2", "t5"])
@pytest.mark.parametrize(("size", "count", "penalty"), [(2, 2, 1.0), (1, 4, 0.3), (2, 3, 5.0)])
def test_diverse_search_matches_a_plain_one(tiny, family, size, count, penalty):
    folder, prompt = tiny(family), PROMPTS[1]
    model, strategy = model_of(folder), Strategy("beam", width=size * count, groups=count, diversity=penalty)
    (ours,) = columns(folder, prompt, [strategy], max_new_tokens=7, min_new_tokens=7)
    expected = plain_searches.diverse(
        load_reference(family, folder),
        prompt_ids(folder, prompt),
        size,
        count,
        penalty,
        7,
        model.config.end_ids,
    )
    assert ours.ids == max(expected)[1]
    assert [each.score for each in ours.reasons.alternatives] == pytest.approx(
        [score for score, _ in expected], abs=1e-3
    )
    assert [each.text.strip() for each in ours.reasons.alternatives] == [
        model.tokenizer.decode(ids).strip() for _, ids in expected
    ]
    assert len({ids for _, ids in expected}) > 1


@pytest.mark.real_models
def test_gpt2_matches_the_plain_searches(real):
    folder, prompt = real("gpt2"), "The best thing about"
    reference, ids = load_reference("gpt2", folder), prompt_ids(folder, prompt)
    written = clozelab.generate(
        "gpt2",
        prompt,
        strategies=[
            "contrastive:alpha=0.6,k=4",
            "beam:width=2,groups=2,diversity=1",
            'beam:require="red wine"',
        ],
        max_new_tokens=8,
        min_new_tokens=8,
    ).results
    assert tuple(written[0].ids) == plain_searches.contrastive(reference, ids, 0.6, 4, 8, [50256])
    assert tuple(written[1].ids) == max(plain_searches.diverse(reference, ids, 1, 2, 1, 8, [50256]))[1]
    assert " red wine" in written[2].text


def test_one_group_is_beam_search(tiny):
    plain, grouped = columns(
        tiny("gpt2"), PROMPTS[0], map(parse_strategy, ["beam", "beam:groups=1,diversity=9"]), max_new_tokens=9
    )
    assert plain == grouped


@given(
    st.integers(0, 999),
    st.integers(1, 6),
    st.integers(1, 9),
    st.lists(
        st.lists(st.integers(0, 3), min_size=1, max_size=3).map(tuple), min_size=1, max_size=3, unique=True
    ),
    st.booleans(),
)
def test_every_result_has_its_phrases_or_says_so(tiny, seed, width, length, phrases, grouped):
    table = torch.randn(6, 6, generator=torch.Generator().manual_seed(seed)).mul(3).log_softmax(1)
    prompt = EncodedPrompt(
        model_of(tiny("gpt2")).tokenizer, (), length, end_ids=(5,), required=tuple(phrases)
    )
    search = start_search(
        Strategy("beam", width=width, groups=min(width, 1 + grouped), require=("x",)), prompt, 0
    )
    while search.running:
        scores = table[[each.ids[-1] if each.ids else 5 for each in search.running]]
        search.advance(scores, scores)
    has_all = all(phrase in ngrams(search.best.ids, len(phrase)) for phrase in phrases)
    assert has_all == (search.best.ending != "phrases missing")
    assert has_all or sum(map(len, phrases)) > length


@pytest.mark.parametrize("family", GENERATORS)
def test_required_phrases_are_in_the_text(tiny, family):
    strategy = parse_strategy('beam:require="the rain",require=old')
    for prompt in PROMPTS:
        (column,) = columns(tiny(family), prompt, [strategy], max_new_tokens=14, trees=True)
        assert "the rain" in column.text
        assert "old" in column.text
        assert tuple(node.id for node in column.tree.winner()) == column.ids


@pytest.mark.parametrize("phrases", [((1, 2), (2, 3)), ((2, 3), (1, 2)), ((2,), (1, 2, 3))])
def test_phrases_share_their_tokens_to_fit(tiny, phrases):
    prompt = EncodedPrompt(model_of(tiny("gpt2")).tokenizer, (), 3, required=phrases)
    search = start_search(Strategy("beam", width=1, require=("x",)), prompt, 0)
    while search.running:
        search.advance(*[torch.tensor([[-0.1, -5.0, -5.0, -5.0]])] * 2)
    assert search.best.ids == (1, 2, 3)


@pytest.mark.real_models
@pytest.mark.parametrize(
    ("name", "prompt", "phrase"),
    [
        ("t5-small", "translate English to German: The house is small.", "."),
        ("distilgpt2", "He said that it", "'s"),
    ],
)
def test_required_punctuation_joins_the_word_before(real, name, prompt, phrase):
    (column,) = columns(real(name), prompt, [Strategy("beam", require=(phrase,))], max_new_tokens=8)
    assert re.search(rf"(^|\w){re.escape(phrase)}", column.text)


def test_a_phrase_that_cannot_fit_or_be_spelled_is_named(tiny):
    with pytest.warns(clozelab.ClozelabWarning, match="found no text with every required phrase"):
        written = clozelab.generate(
            tiny("gpt2"), "A", strategies=["beam:require=one two three"], max_new_tokens=2
        )
    assert written.results[0].ending == "phrases missing"
    with pytest.raises(ClozelabError, match="cannot write “猫”"):
        clozelab.generate(tiny("t5"), "A", strategies=["beam:require=猫"])


def test_minimum_bayes_risk_takes_the_sample_that_sacrebleu_finds_most_agreed_with(tiny):
    (column,) = columns(tiny("gpt2"), PROMPTS[1], [Strategy("mbr", samples=6, top_k=4)], max_new_tokens=10)
    texts = [each.text for each in column.reasons.alternatives]
    expected = [
        fmean(sacrebleu.sentence_chrf(text, [other]).score for other in texts[:index] + texts[index + 1 :])
        for index, text in enumerate(texts)
    ]
    assert [each.score for each in column.reasons.alternatives] == pytest.approx(expected)
    assert (len(set(texts)), column.text) == (6, texts[expected.index(max(expected))])


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_a_draft_under_greedy_gives_greedy(tiny, tmp_path, family):
    folder = tiny(family)
    strategies, outcomes = (
        [Strategy(), Strategy(draft=nudged(folder, tmp_path / "draft")), Strategy(draft=str(folder))],
        set(),
    )
    for prompt in PROMPTS:
        greedy, drafted, by_itself = columns(folder, prompt, strategies, max_new_tokens=15, min_new_tokens=15)
        assert greedy.ids == drafted.ids == by_itself.ids
        # Four drafts and one token more make a round.
        assert [each.round for each in by_itself.reasons.drafts] == [1] * 5 + [2] * 5 + [3] * 5
        outcomes |= {each.kept for each in drafted.reasons.drafts if each.label is not None}
    assert outcomes == {True, False}


def test_speculative_samples_fit_the_large_models_distribution(tiny):
    large = torch.tensor([[0.6, 0.3, 0.1], [0.2, 0.2, 0.6], [0.1, 0.7, 0.2]])
    small = torch.tensor([[0.1, 0.3, 0.6], [0.5, 0.3, 0.2], [0.2, 0.6, 0.2]])
    prompt, seen, draws = EncodedPrompt(load_tokenizer(tiny("gpt2")), (), 3), Counter(), 3000
    for seed in range(draws):
        search = start_search(Strategy("sample", draft="small", lookahead=2), prompt, seed)
        while search.running:
            last = (0, *search.best.ids)[-1]
            search.draft_logits = small[last].log()
            search.advance(large[last, None].log(), large[last, None].log())
        seen[search.best.ids] += 1
    texts = list(product(range(3), repeat=3))

    def fit(table):
        expected = torch.stack([table[0, a] * table[a, b] * table[b, c] for a, b, c in texts]).double()
        return chisquare([seen[each] for each in texts], (draws * expected / expected.sum()).tolist()).pvalue

    assert fit(large) > 0.01
    assert fit(small) < 1e-9


def test_speculative_samples_of_a_model_fit_its_own(tiny, tmp_path):
    folder = tiny("gpt2")
    model, strategy = model_of(folder), Strategy("sample", top_k=6, draft="small")
    encoded = value_of(encode_prompt(model, Prompt(PROMPTS[1], 1), strategy))
    searches = [start_search(strategy, encoded, seed) for seed in range(1500)]
    list(lockstep(model, searches, {"small": model_of(nudged(folder, tmp_path / "draft"))}))
    top = plain_searches.read(load_reference("gpt2", folder), encoded.ids, [])[0].double().topk(6)
    seen = Counter(each.best.ids[0] for each in searches)
    assert (
        chisquare(
            [seen[each] for each in top.indices.tolist()], (1500 * top.values.softmax(0)).tolist()
        ).pvalue
        > 0.01
    )
    assert 0.05 < fmean(each.reasons().drafts[0].kept for each in searches) < 0.95


@pytest.mark.parametrize("family", ["gpt2", "llama", "t5"])
def test_a_text_depends_neither_on_other_columns_nor_on_other_prompts(tiny, tmp_path, family):
    folder = tiny(family)
    draft = nudged(folder, tmp_path / "draft")
    strategies, model = [*DEFAULT_STRATEGIES, *newer(draft)], model_of(folder)
    alone = {
        (prompt, each): columns(folder, prompt, [each], max_new_tokens=10)[0].ids
        for prompt in PROMPTS[::2]
        for each in strategies
    }
    together = columns(folder, PROMPTS[0], strategies, max_new_tokens=10)
    assert [each.ids for each in together] == [alone[PROMPTS[0], each] for each in strategies]
    searches = [
        start_search(each, value_of(encode_prompt(model, Prompt(prompt, 10), each)), 0)
        for prompt, each in alone
    ]
    list(lockstep(model, searches, {draft: model_of(draft)}))
    assert [each.best.ids for each in searches] == list(alone.values())


def test_every_strategy_takes_a_branch_and_has_a_text_form(tiny):
    for strategy in newer(str(tiny("gpt2"))):
        assert parse_strategy(str(strategy)) == strategy
        (column,) = columns(tiny("gpt2"), "A", [replace(strategy, branch=(70, 71))], max_new_tokens=12)
        assert column.ids[:2] == (70, 71)


@pytest.mark.parametrize("family", ["gpt2", "bart"])
def test_contrastive_search_fills_the_context(tiny, family):
    model = model_of(tiny(family))
    (column,) = columns(
        tiny(family), "A", [Strategy("contrastive", k=2)], max_new_tokens=999, min_new_tokens=999
    )
    assert len(column.ids) >= model.config.max_tokens - 2


@pytest.mark.parametrize(
    ("family", "strategy", "message"),
    [
        ("gpt2", "beam:width=2,groups=3", "3 groups need a beam width of at least 3"),
        ("gpt2", "sample:require=wine", "no setting “require”"),
        ("gpt2", "beam:draft=gpt2", "no setting “draft”"),
        ("gpt2", "beam:diversity=5", "diversity works only with groups"),
        ("gpt2", "greedy:lookahead=8", "lookahead works only with draft"),
        ("gpt2", 'beam:require=" "', "cannot be empty"),
        ("gpt2", "greedy:draft={t5}", "A draft for this model"),
        ("gpt2", "greedy:draft={llama}", "their vocabularies differ"),
        ("bert", "contrastive", "Contrastive search"),
    ],
)
def test_what_cannot_work_is_refused(tiny, family, strategy, message):
    strategy = strategy.format(t5=tiny("t5"), llama=tiny("llama"))
    with pytest.raises(ClozelabError, match=message):
        clozelab.generate(tiny(family), "A", strategies=[strategy], max_new_tokens=4)


def test_one_step_under_every_strategy(tiny):
    folder = tiny("gpt2")
    p = (
        plain_searches.read(load_reference("gpt2", folder), prompt_ids(folder, "The"), [])[0]
        .exp()
        .sort(descending=True)
        .values
    )
    found = clozelab.next_token(
        folder, "The", strategies=["greedy", "beam:width=3", "sample:top-k=8", "sample:epsilon=0.004"]
    )
    counts = [1, 3, 8, int((p >= 0.004).sum())]
    assert [each.kept for each in found.strategies] == counts
    assert [each.mass for each in found.strategies] == pytest.approx(
        [float(p[:count].sum()) for count in counts], abs=1e-4
    )
    assert [each.probability for each in found.bands] == pytest.approx(
        [float(p[each.first - 1 : each.last].sum()) for each in found.bands], abs=1e-4
    )
    assert found.strategies[1].chances is None
    assert found.strategies[2].chances[0] == pytest.approx(float(p[0] / p[:8].sum()), abs=1e-4)


def test_a_box_shows_where_its_path_parts_from_one_that_ends_alike():
    def step(*nodes):
        return [Node(parent, 0, label, 0, 0, 0, "kept") for parent, label in nodes]

    same = [step((0, word), (1, word)) for word in ("man", "with")]
    steps = [step((0, "a"), (0, "the")), *same, step((0, "a"), (1, "a"), (1, "no"))]
    assert BeamTree(steps, (3, 0), (), (), (), 1).captions(3) == ["a … with a", "the … with a", "with no"]


def test_one_step_follows_a_beams_own_choice_and_an_encoders_masks(tiny):
    for text in ("beam:require=the rain", "beam:groups=2,diversity=0"):
        (column,) = columns(tiny("gpt2"), "A", [parse_strategy(text)], max_new_tokens=20, trees=True)
        kept = {node.id: node.log_probability for node in column.tree.steps[0] if node.fate != "pruned"}
        (found,) = clozelab.next_token(tiny("gpt2"), "A", strategies=[text]).strategies
        assert (found.kept, found.mass) == pytest.approx(
            (len(kept), sum(map(math.exp, kept.values()))), rel=1e-3
        )
    (column,) = columns(tiny("bert"), "the", [Strategy(masks=1)], max_new_tokens=1)
    found = clozelab.next_token(tiny("bert"), "the", strategies=["greedy:masks=1"])
    assert found.bands[0].probability == pytest.approx(math.exp(column.log_probability), rel=1e-4)


def test_one_step_goes_on_with_a_phrase_that_is_half_written(tiny):
    model, strategy = model_of(tiny("gpt2")), Strategy("beam", width=1, require=("the rain",))
    (phrase,) = value_of(encode_prompt(model, Prompt("A"), strategy)).required
    (found,) = last(compare_step(model, Prompt("A"), [strategy], phrase[:-1]), NextToken).kept
    scores = plain_searches.read(
        load_reference("gpt2", tiny("gpt2")), prompt_ids(tiny("gpt2"), "A"), list(phrase[:-1])
    )[0]
    assert found.mass == pytest.approx(math.exp(scores[phrase[-1]]), rel=1e-3)
    assert found.chances == found.counts


def test_masks_on_a_decoder_are_said_to_do_nothing(tiny):
    with pytest.warns(clozelab.ClozelabWarning, match="masks has no effect"):
        clozelab.generate(tiny("gpt2"), "A", strategies=["greedy:masks=9"], max_new_tokens=1)


def test_a_column_that_fails_by_itself_says_why(tiny):
    (column,) = columns(tiny("gpt2"), "A", [Strategy("beam", width=1, groups=2)], lenient=True)
    assert "2 groups need" in column.problem
