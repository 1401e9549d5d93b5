"""What scoring spares in an encoder changes no answer."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from core.jobs.errors import ClozelabError
from core.models.checkpoints import Checkpoint
from core.nn import equal_lengths
from core.nn.adapters import add_lora
from core.nn.hooks import Edit, Site
from core.nn.repeats import Repeats
from core.nn.unpadding import Grid
from core.probing.prediction_sites import PredictionSite, Rows
from tests.support.jobs import value_of
from tests.support.tiny_models import ENCODERS, MORE_ENCODERS, load_reference

CPU = torch.device("cpu")
# Few kinds of token, so that many repeat. Each has its segment.
TEXTS = st.lists(
    st.lists(st.tuples(st.integers(5, 7), st.integers(0, 1)), min_size=1, max_size=9), min_size=1, max_size=6
)
QUESTIONS = [PredictionSite((5, 6, 7, 8), 1), PredictionSite((5, 9, 7, 8), 3), PredictionSite((5, 6, 7), 0)]


@pytest.fixture
def use_threads():
    usual = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(usual)


@pytest.fixture
def fused_calls(monkeypatch):
    """For each call of torch's attention: the length of its texts, and whether it had a mask."""
    calls, attend = [], functional.scaled_dot_product_attention

    def spy(queries, keys, values, mask=None, *rest, **options):
        calls.append((keys.shape[2], mask is not None))
        return attend(queries, keys, values, mask, *rest, **options)

    monkeypatch.setattr(functional, "scaled_dot_product_attention", spy)
    return calls


@pytest.mark.parametrize(("packed", "threads"), [(False, 2), (True, 2), (True, 1)])
@pytest.mark.parametrize("family", [*ENCODERS, *MORE_ENCODERS])
def test_a_batch_of_questions_has_the_states_that_transformers_gives_each_alone(
    tiny, pack_all, monkeypatch, use_threads, family, packed, threads
):
    monkeypatch.setattr(equal_lengths, "_FEWEST_TOKENS", 3)  # some batches are padded, and some are not
    checkpoint, reference = Checkpoint(tiny(family), family), load_reference(family, tiny(family)).base_model
    model = value_of(checkpoint.load_packed("exact")) if packed else checkpoint.load(CPU)
    use_threads(threads)

    @given(texts=TEXTS, place=st.integers(0, 8))
    @torch.inference_mode()
    def check(texts, place):
        prediction_sites, expected = [], []
        for text in texts:
            ids, segments = zip(*text, strict=True)
            types = {"token_type_ids": torch.tensor([segments])} if family == "bert" else {}
            prediction_sites.append(PredictionSite(ids, place % len(ids), segments=segments if types else ()))
            expected.append(reference(torch.tensor([ids]), **types).last_hidden_state[0, place % len(ids)])
        assert_close(Rows(model, prediction_sites).states(model), torch.stack(expected), atol=1e-4, rtol=1e-4)

    check()


def test_equal_inputs_are_found_by_token_position_and_segment():
    ids, segments = torch.tensor([[5, 5, 6], [5, 5, 0]]), torch.tensor([[0, 0, 0], [0, 1, 0]])
    assert Repeats.of(ids, None, ids > 0).sources.tolist() == [0, 1, 2, 0, 1]
    assert Repeats.of(ids, segments, ids > 0).sources.tolist() == [0, 1, 3, 0, 2]


@torch.inference_mode()
def test_the_first_block_reads_each_input_once_and_the_last_makes_no_keys(tiny):
    model, rows = Checkpoint(tiny("bert"), "bert").load(CPU), []
    for block in model.body.blocks:
        block.attention.key.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))
    Rows(model, QUESTIONS).states(model)
    assert rows == [5] + [11] * (model.config.blocks - 2)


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
    ids, real = model.pad([each.ids for each in QUESTIONS])
    whole = model.body(ids, real).flatten(0, 1)
    assert_close(model.body(ids, real, wanted=torch.tensor(places)), whole[places], atol=1e-4, rtol=1e-4)
    assert_close(Rows(model, QUESTIONS).states(model), whole[[1, 7, 8]], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("lengths", "shapes"), [([9, 9, 9, 7, 7], [(3, 9), (2, 7)]), ([2, 0, 2], [(1, 2), (1, 0), (1, 2)])]
)
def test_neighbours_of_one_length_are_counted(lengths, shapes):
    assert Grid.of(torch.arange(9) < torch.tensor(lengths)[:, None]).equal_lengths() == shapes


@pytest.mark.parametrize("family", ["bert", "distilbert"])
@pytest.mark.parametrize("case", ["sorted", "shuffled", "hooked"])
@torch.inference_mode()
def test_a_sorted_batch_is_never_padded_for_attention(tiny, pack_all, use_threads, fused_calls, family, case):
    checkpoint = Checkpoint(tiny(family), family)
    models = [value_of(checkpoint.load_packed("exact")), checkpoint.load(CPU)]
    if case == "hooked":
        models = [each.hooked(Edit("encoder", Site.HEADS, 0, lambda x: x.cumsum(1))) for each in models]
    texts = [[5 + (row + place) % 20 for place in range(9 - row % 2)] for row in range(40)]
    ids, real = models[0].pad(texts if case == "shuffled" else sorted(texts, key=len))
    packed, plain = (each.body for each in models)
    expected = plain(ids, real)[real]
    fused_calls.clear()
    use_threads(2)
    assert_close(packed(ids, real)[real], expected, atol=1e-4, rtol=1e-4)
    assert {masked for _, masked in fused_calls} == {case != "sorted"}


@pytest.mark.parametrize(
    ("lengths", "threads", "left_to_torch"),
    [([32], 1, set()), ([33], 1, {33}), ([33, 32, 1], 1, {33}), ([32], 2, {32}), ([9, 8], 2, {9, 8})],
)
@torch.inference_mode()
def test_one_thread_attends_over_short_texts_in_numpy(
    tiny, pack_all, use_threads, fused_calls, lengths, threads, left_to_torch
):
    model = value_of(Checkpoint(tiny("bert"), "bert").load_packed("exact"))
    ids, real = model.pad([[5 + row * place % 20 for place in range(n)] for n in lengths for row in range(8)])
    expected = load_reference("bert", tiny("bert")).base_model(ids, real).last_hidden_state
    fused_calls.clear()
    use_threads(threads)
    assert_close(model.body(ids, real)[ids >= 5], expected[ids >= 5], atol=1e-4, rtol=1e-4)
    assert {length for length, _ in fused_calls} == left_to_torch


@pytest.mark.filterwarnings("error")
@torch.inference_mode()
def test_an_overflow_in_short_texts_is_reported_as_damage_and_not_by_numpy(tiny, pack_all, use_threads):
    model = value_of(Checkpoint(tiny("bert"), "bert").load_packed("exact"))
    model.body.blocks[0].feed_forward_norm.weight.fill_(1e30)
    use_threads(1)
    with pytest.raises(ClozelabError, match="damaged"):
        model.log_probabilities(model.body(torch.arange(64).view(8, 8)))


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@torch.inference_mode()
def test_the_residual_is_never_added_into_what_a_hook_has_kept(tiny, pack_all, family):
    checkpoint, kept = Checkpoint(tiny(family), family), []
    for model in (value_of(checkpoint.load_packed("exact")), checkpoint.load(CPU)):
        keep = Edit(*model.body.stacks, Site.FEED_FORWARD, 0, lambda x: kept.append(x) or x)
        model.hooked(keep).body(torch.tensor([[5, 6, 7]]))
    assert_close(*kept, atol=1e-4, rtol=1e-4)
