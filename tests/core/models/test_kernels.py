import math
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from core.decoding.ranking import best, largest
from core.decoding.requests import GenerateRequest
from core.decoding.results import Generated
from core.jobs.errors import ClozelabError
from core.models.checkpoints import Checkpoint
from core.models.config import Head, Kind
from core.models.packing import pack
from core.models.shared import shared_model
from core.models.sources.catalogue import presets
from core.nn import kernels
from core.nn.layers import Packable, drop_out
from core.storage.compute import Compute
from core.tasks.objectives.losses import summed_cross_entropy
from tests.support.jobs import last, value_of
from tests.support.tiny_models import ENCODERS, GENERATORS

ROOT = Path(__file__).parents[3]
CPU = torch.device("cpu")
needs_kernel = pytest.mark.skipif(
    kernels.best_kernel(float16=False) is None, reason="no packed kernel works here"
)


def scores(model, ids, written=None):
    if model.config.kind is Kind.ENCODER_DECODER:
        return model.log_probabilities(
            model.body.decode(ids if written is None else written, model.body.encode(ids))
        )
    return model.log_probabilities(model.body(ids))


@needs_kernel
@pytest.mark.parametrize("float16", [False, True])
@pytest.mark.parametrize("family", [*ENCODERS, *GENERATORS])
def test_a_packed_model_answers_from_its_packed_weights_as_it_did_before(tiny, family, float16):
    model, ids = Checkpoint(tiny(family), family).load(CPU), torch.arange(5, 29).view(2, 12)
    expected = scores(model, ids)
    list(pack(model, float16=float16, fewest_weights=0))
    for name, weight in model.named_parameters():
        if "attention." in name and name.endswith("weight"):
            weight.fill_(math.nan)
    torch.testing.assert_close(scores(model, ids), expected, atol=0.1 if float16 else 2e-4, rtol=0)


@needs_kernel
def test_gradients_use_the_plain_weights(tiny):
    model, gradients = Checkpoint(tiny("bert"), "m").load(CPU), []
    for _ in range(2):
        vectors = model.body.tokens.weight[None, 5:12].clone().requires_grad_()
        model.vocabulary_scores(model.body.from_vectors(vectors))[0, 3, 9].backward()
        gradients.append(vectors.grad)
        list(pack(model, float16=True, fewest_weights=0))
    assert torch.equal(*gradients)


def test_a_kernel_that_is_absent_or_wrong_is_passed_over(monkeypatch, tiny, request):
    def absent(weight, bias):
        raise AttributeError

    request.addfinalizer(kernels.best_kernel.cache_clear)
    kernels.best_kernel.cache_clear()
    monkeypatch.setattr(kernels, "_half_weights", absent)
    monkeypatch.setattr(kernels, "_mkl", lambda weight, bias: lambda x: functional.linear(x, weight))
    monkeypatch.setattr(kernels, "_onednn", absent)
    model = Checkpoint(tiny("gpt2"), "m").load(CPU)
    list(pack(model, float16=True, fewest_weights=0))
    assert not [each for each in model.modules() if isinstance(each, Packable) and each.packed]


@pytest.fixture
def on_amd(monkeypatch):
    """Whatever the processor is, and for products of any size."""
    monkeypatch.setattr(kernels, "_mkl_is_slow", lambda: True)
    monkeypatch.setattr(kernels, "_WORTH_COMPILING", 1)
    for choice in (kernels.best_kernel, kernels._prefers_onednn):
        monkeypatch.setattr(kernels, choice.__name__, cache(choice.__wrapped__))


@needs_kernel
@pytest.mark.parametrize("rows", [(), (1,), (3, 11)])
@pytest.mark.parametrize("trained", [(0,), (1,), (0, 1), (0, 1, 2)])
def test_the_product_for_amd_has_the_value_and_gradients_of_the_plain_one(on_amd, monkeypatch, rows, trained):
    generator = torch.Generator().manual_seed(0)
    wide, weight, bias, outer = (
        torch.randn(shape, generator=generator) for shape in ((*rows, 48), (37, 24), (37,), (37,))
    )
    given = [wide[..., ::2], weight, bias if 2 in trained else None]
    leaves = [given[index].requires_grad_() for index in trained]
    expected = functional.linear(*given)
    assert (kernels._prefers_onednn(), kernels.best_kernel(float16=False)) == (True, kernels._onednn)
    monkeypatch.delattr(functional, "linear")
    torch.testing.assert_close(
        *(
            (each, torch.autograd.grad(each, leaves, outer.expand_as(each)))
            for each in (kernels.linear(*given), expected)
        )
    )


def test_the_plain_product_stays_where_the_one_for_amd_is_wrong(on_amd, monkeypatch):
    monkeypatch.setattr(kernels, "_onednn_product", lambda x, weight, bias: functional.linear(x, weight))
    assert kernels.linear(torch.ones(1, 3), torch.ones(1, 3), torch.ones(1)).item() == 4


@needs_kernel
@pytest.mark.real_models
def test_decoding_packs_unless_told_not_to_and_writes_the_same(real):
    real("distilgpt2")
    written = []
    for choice, is_packed in (
        (Compute("cpu", packing=False), False),
        (Compute("cpu"), True),
        (Compute("cpu", "fast"), True),
    ):
        columns = last(
            GenerateRequest("distilgpt2", "The keeper", max_new_tokens=8, compute=choice).run(), Generated
        ).columns
        written.append([each.ids for each in columns])
        assert (
            value_of(shared_model("distilgpt2", choice)).head(Head.VOCABULARY).packed is not None
        ) == is_packed
    assert written[0] == written[1] == written[2]


@pytest.mark.parametrize("compute", [Compute(), Compute("cpu", "fast"), Compute("cuda", "exact", False)])
def test_a_choice_of_compute_survives_as_text(compute):
    assert Compute.parse(str(compute)) == compute


def test_an_unknown_precision_is_refused():
    with pytest.raises(ClozelabError, match="precision must be one of"):
        Compute.parse("cuda+bf16")


@pytest.mark.acceptance
@pytest.mark.real_models
def test_the_parity_tests_pass_with_every_layer_packed():
    files = ("models/test_parity.py", "decoding", "probing")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--pack-everything",
        *(f"tests/core/{name}" for name in files),
    ]
    subprocess.run(command, cwd=ROOT, check=True)


def _predictions(model, ids):
    """Log-probabilities, and the right answers if the head has any."""
    if Head.VOCABULARY not in model.heads:
        hidden = model.body(ids)
        return (next(iter(model.heads.values()))(hidden) if model.heads else hidden).flatten(
            0, -2
        ).log_softmax(-1), None
    if model.config.kind is Kind.DECODER:
        return scores(model, ids)[:, :-1].flatten(0, 1), ids[:, 1:].flatten()
    if model.config.kind is Kind.ENCODER_DECODER:
        written = functional.pad(ids[:, 63:-1], (0, 0)).index_fill(
            1, torch.tensor([0]), model.config.start_id
        )
        return scores(model, ids[:, :64], written).flatten(0, 1), ids[:, 64:].flatten()
    masked = ids.clone()
    masked[:, 2:-1:4] = model.tokenizer.mask_id
    return model.log_probabilities(model.body(masked)[:, 2:-1:4]).flatten(0, 1), ids[:, 2:-1:4].flatten()


@pytest.mark.acceptance
@pytest.mark.real_models
@pytest.mark.public_data
@pytest.mark.parametrize("name", [each.name for each in presets()])
def test_fast_keeps_the_perplexity_and_the_top_token(real, datasets, name, record_property):
    model = Checkpoint(real(name), name).load(CPU, mapped=True)
    text = (datasets / "wikitext2/valid.txt").read_text(encoding="utf-8")[:20_000].replace("<unk> ", "")
    ids, wrap = model.tokenizer.ids(text), model.tokenizer.template.wrap
    rows = torch.tensor([wrap(ids[start : start + 126])[0] for start in range(0, 8 * 126, 126)])
    exact, targets = _predictions(model, rows)
    list(pack(model, float16=True))
    fast, _ = _predictions(model, rows)
    same = float((exact.argmax(1) == fast.argmax(1)).float().mean())
    change = (
        0
        if targets is None
        else math.expm1(functional.nll_loss(fast, targets) - functional.nll_loss(exact, targets))
    )
    record_property(
        "positions, same top token, change in perplexity", (len(exact), round(same, 4), f"{change:+.4%}")
    )
    assert not torch.equal(exact, fast)
    assert same >= 0.99
    assert abs(change) <= 0.01


def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        first, second = (drop_out(torch.ones(1001, 333), 0.1) for _ in range(2))
        torch.manual_seed(0)
        assert torch.equal(drop_out(torch.ones(1001, 333), 0.1), first)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert float((first == 0).float().mean()) == pytest.approx(0.1, abs=0.002)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(0.01, abs=0.001)


def test_the_loss_in_place_has_the_value_and_gradient_of_cross_entropy():
    weight = torch.randn(7, 50, generator=torch.Generator().manual_seed(0), requires_grad=True)
    targets = torch.tensor([0, 3, 3, 49, 8, 1, 2])
    ours, theirs = (
        summed_cross_entropy(weight * 30, targets),
        functional.cross_entropy(weight * 30, targets, reduction="sum"),
    )
    torch.testing.assert_close(*((each, torch.autograd.grad(each / 7, weight)) for each in (ours, theirs)))


@given(
    st.lists(st.sampled_from([-math.inf, -1.5, 0.0, 0.25, 3.0]), min_size=1, max_size=30), st.integers(1, 30)
)
def test_the_largest_scores_are_those_of_topk(values, count):
    row, count = torch.tensor(values), min(count, len(values))
    found, places = largest(row, count)
    assert found.tolist() == row.topk(count).values.tolist() == row[places].tolist()
    assert (len(set(places.tolist())), best(row)) == (count, places[0])
