"""Hooks against torch's own forward hooks on the same layers of `transformers`."""

import pytest
import torch
from torch.testing import assert_close

from core.decoding.generate import generate
from core.decoding.results import Generated
from core.decoding.strategies import Prompt, Strategy
from core.models.bodies import Inputs
from core.models.checkpoints import Checkpoint
from core.nn.hooks import HIDDEN_STATES, Edit, Recorder, Site
from tests.support.jobs import last
from tests.support.tiny_models import load_reference

IDS = torch.tensor([[5, 9, 12, 7, 30, 8], [11, 6, 21, 0, 0, 0]])
REAL = torch.tensor([[True] * 6, [True] * 3 + [False] * 3])
# The module of the second block whose input is the heads' output, and that whose output is the feed-forward's
MODULES = {
    "bert": ("bert.encoder.layer.1.attention.output.dense", "bert.encoder.layer.1.output.dense"),
    "gpt2": ("transformer.h.1.attn.c_proj", "transformer.h.1.mlp"),
    "llama": ("model.layers.1.self_attn.o_proj", "model.layers.1.mlp"),
    "t5": ("decoder.block.1.layer.0.SelfAttention.o", "decoder.block.1.layer.2.DenseReluDense"),
}


def load(tiny, family):
    return Checkpoint(tiny(family), family).load(torch.device("cpu"))


def logits(model):
    if model.config.family == "t5":
        return model.vocabulary_scores(model.body.decode(IDS, model.body.encode(IDS, REAL), REAL))[REAL]
    return model.vocabulary_scores(model.body(IDS, REAL))[REAL]


def without_first_head(x):
    return x.index_fill(1, torch.tensor([0]), 0)


@pytest.mark.parametrize("site", [Site.HEADS, Site.FEED_FORWARD])
@pytest.mark.parametrize("family", MODULES)
@torch.no_grad()
def test_an_ablation_gives_what_the_same_one_gives_in_transformers(tiny, family, site):
    model, reference = load(tiny, family), load_reference(family, tiny(family))
    heads, feed_forward = map(reference.get_submodule, MODULES[family])
    stack, intact = list(model.body.stacks)[-1], logits(model)
    if site is Site.HEADS:
        first = torch.arange(model.config.head_width)
        heads.register_forward_pre_hook(lambda _, inputs: inputs[0].index_fill(2, first, 0))
    else:
        feed_forward.register_forward_hook(lambda _module, _inputs, output: 0 * output)
    change = without_first_head if site is Site.HEADS else torch.zeros_like

    ablated = logits(model.hooked(Edit(stack, site, 1, change)))

    written = {"decoder_input_ids": IDS} if family == "t5" else {}
    assert_close(ablated, reference(IDS, attention_mask=REAL, **written)[0][REAL], atol=1e-4, rtol=1e-4)
    assert (ablated - intact).abs().max() > 0.01
    assert torch.equal(logits(model), intact)  # the shared model has no hook


@pytest.mark.parametrize("family", MODULES)
@torch.no_grad()
def test_unembedding_the_last_residual_stream_gives_the_models_own_scores(tiny, family):
    model, recorder = load(tiny, family), Recorder(*HIDDEN_STATES)
    expected = logits(model.hooked(recorder))
    assert_close(model.unembed(recorder.hidden_states(list(model.body.stacks)[-1])[-1])[REAL], expected)


@torch.no_grad()
def test_hooks_see_every_position_even_if_few_are_wanted(tiny):
    model, recorder, wanted = load(tiny, "bert"), Recorder(*Site), torch.tensor([2, 7])
    chosen = model.hooked(recorder).body.outputs(Inputs(IDS, REAL), wanted)
    assert_close(chosen, model.body.outputs(Inputs(IDS, REAL), wanted), atol=5e-5, rtol=1e-4)
    for site in (Site.ATTENTION, Site.FEED_FORWARD, Site.RESIDUAL):
        assert recorder["encoder", site][-1].shape == (2, 6, model.config.width)


def test_an_ablated_model_decodes_beside_the_intact_one(tiny):
    model = load(tiny, "gpt2")
    ablated = model.hooked(Edit("decoder", Site.ATTENTION, 0, torch.zeros_like))

    def written(*models):
        job = generate(models, Prompt("The train", 6), [Strategy()] * len(models))
        return [each.log_probabilities for each in last(job, Generated).columns]

    together = written(model, ablated)
    assert together == [*written(model), *written(ablated)]
    assert together[0] != together[1]
