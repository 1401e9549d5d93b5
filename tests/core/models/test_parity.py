"""Our architectures against `transformers`, layer by layer, on tiny random models."""

import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from core.jobs.errors import ClozelabError
from core.models.checkpoints import Checkpoint
from core.models.config import Head
from core.nn.hooks import HIDDEN_STATES, Recorder, Site
from tests.support.tiny_models import (
    DECODERS,
    ENCODER_DECODERS,
    ENCODERS,
    MORE_DECODERS,
    MORE_ENCODERS,
    VOCABULARY,
    edit_json,
    load_reference,
    save_tiny,
)

CPU = torch.device("cpu")
SHOW_ALL = {"output_hidden_states": True, "output_attentions": True}
LENGTHS = pytest.mark.parametrize("lengths", [(23,), (23, 5, 11)], ids=["alone", "padded"])


def batch(lengths, pad_id, left=False):
    ids = torch.randint(
        12, VOCABULARY, (len(lengths), max(lengths)), generator=torch.Generator().manual_seed(1)
    )
    real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    real = real.flip(1) if left else real
    return ids.masked_fill(~real, pad_id or 0), real


def assert_same(ours, theirs, real):
    """Only real positions mean anything. Attention has its queries on the third axis."""
    assert len(ours) == len(theirs) > 0
    for mine, reference in zip(ours, theirs, strict=True):
        if mine.ndim == 4:
            mine, reference = mine.transpose(1, 2), reference.transpose(1, 2)
        assert_close(mine[real], reference[real], atol=5e-5, rtol=1e-4)


@LENGTHS
@pytest.mark.parametrize("family", ENCODERS + MORE_ENCODERS)
@torch.no_grad()
def test_encoders(tiny, family, lengths):
    reference, model = load_reference(family, tiny(family)), Checkpoint(tiny(family), family).load(CPU)
    ids, real = batch(lengths, reference.config.pad_token_id)
    segments = (torch.arange(ids.shape[1]) > 3).long().expand_as(ids)
    paired = {"token_type_ids": segments} if family in ("bert", "electra") else {}
    expected = reference(ids, real.long(), **SHOW_ALL, **paired)
    recorder, mask = Recorder(*HIDDEN_STATES, Site.WEIGHTS, Site.CROSS_WEIGHTS), None if real.all() else real

    shown, fused = model.hooked(recorder).body(ids, mask, segments), model.body(ids, mask, segments)

    assert_same([*recorder.hidden_states("encoder")[:-1], shown], expected.hidden_states, real)
    assert_same(recorder["encoder", Site.WEIGHTS], expected.attentions, real)
    assert_same([model.vocabulary_scores(shown), model.vocabulary_scores(fused)], [expected[0]] * 2, real)
    if family == "bert":
        assert_close(model.head(Head.NEXT_SENTENCE)(fused[:, 0]), expected.seq_relationship_logits)


@pytest.mark.parametrize("family", ENCODERS)
def test_classifiers_and_their_gradients(tmp_path, family):
    save_tiny(family, tmp_path, hf.AutoModelForSequenceClassification, num_labels=3)
    reference = load_reference(family, tmp_path, hf.AutoModelForSequenceClassification)
    model = Checkpoint(tmp_path, family).load(CPU).requires_grad_()
    ids, real = batch((9, 4, 7), reference.config.pad_token_id)

    ours, theirs = model.head(Head.CLASSIFIER)(model.body(ids, real)[:, 0]), reference(ids, real).logits
    ours.square().sum().backward()
    theirs.square().sum().backward()

    assert_close(ours, theirs)
    gradients, expected = dict(model.named_parameters()), dict(reference.named_parameters())
    assert len(model.key_table()) == len(expected)
    for prefix, key in model.key_table():
        assert_close(gradients[prefix + key.ours[0]].grad, expected[key.stored].grad, atol=1e-4, rtol=1e-3)


@LENGTHS
@pytest.mark.parametrize("left", [False, True], ids=["right", "left"])
@pytest.mark.parametrize("family", DECODERS + MORE_DECODERS)
@torch.no_grad()
def test_decoders(tiny, family, lengths, left):
    reference, model = load_reference(family, tiny(family)), Checkpoint(tiny(family), family).load(CPU)
    ids, real = batch(lengths, 0, left)
    expected = reference(ids, attention_mask=real, position_ids=(real.cumsum(1) - 1).clamp(min=0), **SHOW_ALL)
    recorder, mask = Recorder(*HIDDEN_STATES, Site.WEIGHTS, Site.CROSS_WEIGHTS), None if real.all() else real

    shown, fused = model.hooked(recorder).body(ids, mask), model.body(ids, mask)

    # The reference reports its last state after the final norm.
    assert_same([*recorder.hidden_states("decoder")[:-1], shown], expected.hidden_states, real)
    assert_same(recorder["decoder", Site.WEIGHTS], expected.attentions, real)
    assert_same([model.vocabulary_scores(fused)], [expected.logits], real)


@LENGTHS
@pytest.mark.parametrize("family", ENCODER_DECODERS)
@torch.no_grad()
def test_encoder_decoders(tiny, family, lengths):
    reference, model = load_reference(family, tiny(family)), Checkpoint(tiny(family), family).load(CPU)
    (ids, real), (written, written_real) = batch(lengths, 0), batch([n - 3 for n in lengths], 0)
    expected = reference(ids, real, written, written_real, **SHOW_ALL)
    recorder, mask = Recorder(*HIDDEN_STATES, Site.WEIGHTS, Site.CROSS_WEIGHTS), None if real.all() else real

    memory = model.hooked(recorder).body.encode(ids, mask)
    shown = model.hooked(recorder).body.decode(written, memory, mask)
    fused = model.body.decode(written, model.body.encode(ids, mask), mask)

    assert model.config.tied == (family not in ("flan-t5", "mt5"))
    assert_same([*recorder.hidden_states("encoder")[:-1], memory], expected.encoder_hidden_states, real)
    assert_same(recorder["encoder", Site.WEIGHTS], expected.encoder_attentions, real)
    assert_same(
        [*recorder.hidden_states("decoder")[:-1], shown], expected.decoder_hidden_states, written_real
    )
    assert_same(recorder["decoder", Site.WEIGHTS], expected.decoder_attentions, written_real)
    assert_same(recorder["decoder", Site.CROSS_WEIGHTS], expected.cross_attentions, written_real)
    assert_same([model.vocabulary_scores(fused)], [expected.logits], written_real)


@pytest.mark.parametrize(
    "options",
    [
        {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 1},
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0}},
        {
            "rope_parameters": {"rope_type": "llama3", "factor": 8.0, "rope_theta": 100.0}
            | {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}
        },
    ],
)
@torch.no_grad()
def test_variants_of_llama(tmp_path, options):
    save_tiny("llama", tmp_path, **options)
    model, (ids, real) = Checkpoint(tmp_path, "llama").load(CPU), batch((40,), 0)
    assert_same(
        [model.vocabulary_scores(model.body(ids))], [load_reference("llama", tmp_path)(ids).logits], real
    )


@pytest.mark.parametrize("change", [{"rope_parameters": {"rope_type": "yarn"}}, {"use_sliding_window": True}])
def test_a_variant_that_changes_the_maths_is_refused(tmp_path, change):
    edit_json(save_tiny("qwen2", tmp_path) / "config.json", **change)
    with pytest.raises(ClozelabError, match="is not supported"):
        Checkpoint(tmp_path, "qwen2").load(CPU)


@given(lengths=st.lists(st.integers(1, 12), min_size=2, max_size=9))
def test_padded_texts_read_as_they_do_alone(tiny, lengths):
    model = Checkpoint(tiny("bert"), "m").load(torch.device("cpu"))
    texts = [list(range(5 + row, 5 + row + length)) for row, length in enumerate(lengths)]
    for hidden, text in zip(model.body(*model.pad(texts)), texts, strict=True):
        torch.testing.assert_close(
            hidden[: len(text)], model.body(*model.pad([text]))[0], atol=5e-5, rtol=1e-4
        )
