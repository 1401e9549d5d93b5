"""What scoring spares in an encoder changes no answer."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from core.models.bodies import Inputs
from core.models.checkpoints import Checkpoint
from core.models.scoring import PredictionSite, states_at
from core.nn.adapters import add_lora
from core.nn.hooks import Edit, Site
from tests.support.jobs import value_of
from tests.support.tiny_models import ENCODERS, GENERATORS, MORE_DECODERS, MORE_ENCODERS, load_reference

CPU = torch.device("cpu")
# Few kinds of token, so that many repeat. Each has its segment.
TEXTS = st.lists(
    st.lists(st.tuples(st.integers(5, 7), st.integers(0, 1)), min_size=1, max_size=9), min_size=1, max_size=6
)
SITES = [PredictionSite((5, 6, 7, 8), 1), PredictionSite((5, 9, 7, 8), 3), PredictionSite((5, 6, 7), 0)]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("family", [*ENCODERS, *MORE_ENCODERS])
def test_a_batch_of_sites_has_the_states_that_transformers_gives_each_alone(tiny, pack_all, family, packed):
    checkpoint, reference = Checkpoint(tiny(family), family), load_reference(family, tiny(family)).base_model
    model = value_of(checkpoint.load_packed("exact")) if packed else checkpoint.load(CPU)

    @given(texts=TEXTS, place=st.integers(0, 8))
    @torch.inference_mode()
    def check(texts, place):
        prediction_sites, expected = [], []
        for text in texts:
            ids, segments = zip(*text, strict=True)
            types = {"token_type_ids": torch.tensor([segments])} if family == "bert" else {}
            prediction_sites.append(PredictionSite(ids, place % len(ids), segments=segments if types else ()))
            expected.append(reference(torch.tensor([ids]), **types).last_hidden_state[0, place % len(ids)])
        assert_close(states_at(model, prediction_sites), torch.stack(expected), atol=1e-4, rtol=1e-4)

    check()


@torch.inference_mode()
def test_the_blocks_skip_padding_and_the_last_makes_no_keys(tiny):
    model, rows = Checkpoint(tiny("bert"), "bert").load(CPU), []
    for block in model.body.blocks:
        block.attention.key.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))
    states_at(model, SITES)
    assert rows == [11] * (model.config.blocks - 1)


@pytest.mark.parametrize("change", ["nothing", "lora", "input", "heads"])
@pytest.mark.parametrize("places", [[2], [1, 3], [0, 5, 10]])
@torch.no_grad()
def test_a_few_outputs_are_those_of_the_whole_pass(tiny, change, places):
    model = Checkpoint(tiny("bert"), "bert").load(CPU)
    if change == "lora":
        add_lora(model.body, 2, seed=0)
        model.body.blocks[-1].attention.value.up.fill_(0.5)
    elif change != "nothing":
        site, layer = (Site.INPUT, 0) if change == "input" else (Site.HEADS, model.config.blocks - 1)
        model = model.hooked(Edit("encoder", site, layer, lambda x: x.cumsum(0)))
    ids, real = model.pad([each.ids for each in SITES])
    whole = model.body(ids, real).flatten(0, 1)
    assert_close(
        model.body.outputs(Inputs(ids, real), torch.tensor(places)), whole[places], atol=1e-4, rtol=1e-4
    )
    assert_close(states_at(model, SITES), whole[[1, 7, 8]], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", [*ENCODERS, *MORE_ENCODERS, *GENERATORS, *MORE_DECODERS, "bart"])
@torch.no_grad()
def test_the_plain_modules_give_what_the_faster_ones_do(tiny, family):
    model = Checkpoint(tiny(family), family).load(CPU)
    plain = model.architecture.build_body().eval()
    plain.load_state_dict(model.body.state_dict(), assign=True)
    assert not [each for each in plain.modules() if "fast" in type(each).__module__]
    assert [name for name, _ in plain.named_parameters()] == [
        name for name, _ in model.body.named_parameters()
    ]
    ids, real = model.pad([each.ids for each in SITES])
    assert_close(model.body(ids, real)[real], plain(ids, real)[real], atol=1e-4, rtol=1e-4)
