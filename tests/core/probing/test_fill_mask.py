import math

import pytest
import torch
import transformers as hf

import clozelab
from core.jobs.errors import ClozelabError
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest
from core.probing.results import MasksFilled
from core.probing.writing import filling
from core.storage.compute import Compute
from core.text.backend.loading import load_tokenizer
from tests.support.jobs import last, notices
from tests.support.tiny_models import CONTEXT, ENCODERS, VOCABULARY, load_reference


def masks(model, text, hidden=(), **settings):
    return last(
        FillMaskRequest(str(model), Passage(text).hiding(*hidden), compute=Compute("cpu"), **settings).run(),
        MasksFilled,
    ).per_mask


def reference_log_probabilities(reference, ids, position):
    with torch.no_grad():
        return reference(torch.tensor([ids]))[0][0, position].log_softmax(-1)


@pytest.mark.real_models
@pytest.mark.parametrize(
    "name",
    [
        "bert-base-uncased",
        "bert-base-cased",
        "BERT-tiny",
        "distilbert-base-uncased",
        "roberta-base",
        "ModernBERT-base",
        *(
            pytest.param(name, marks=pytest.mark.acceptance)
            for name in ("bert-large-uncased", "bert-base-multilingual-cased", "xlm-roberta-base")
        ),
    ],
)
def test_real_models_give_the_references_probabilities(real, name, record_property):
    folder = real(name)
    reference, tokenizer = (
        hf.AutoModelForMaskedLM.from_pretrained(folder),
        hf.AutoTokenizer.from_pretrained(folder),
    )
    worst = 0.0
    for text in (
        "The capital of France is [MASK].",
        "[MASK] ate Zoë's [MASK] [MASK] in 東京 😀, un[MASK]ly.",
    ):
        ids = tokenizer(text.replace("[MASK]", tokenizer.mask_token)).input_ids
        positions = [index for index, each in enumerate(ids) if each == tokenizer.mask_token_id]
        for mask, position in zip(masks(name, text, top=2000), positions, strict=True):
            expected = reference_log_probabilities(reference, ids, position).exp()
            assert [each.ids[0] for each in mask.predictions[:10]] == expected.topk(10).indices.tolist()
            worst = max(
                worst, *(abs(each.probability - float(expected[each.ids[0]])) for each in mask.predictions)
            )
    record_property("largest difference", worst)
    assert worst < 1e-4


@pytest.mark.parametrize("family", ENCODERS)
def test_hiding_a_word_is_like_typing_a_mask_and_gives_its_rank(tiny, family):
    (typed,) = masks(tiny(family), "I saw [MASK] train", top=VOCABULARY)
    (hidden,) = masks(tiny(family), "I saw the train", ((6, 9),), top=VOCABULARY)
    assert [each.probability for each in hidden.predictions] == [
        each.probability for each in typed.predictions
    ]
    assert typed.original is None
    assert hidden.original.filling == "the"
    assert hidden.predictions[hidden.original.rank - 1] == hidden.original


def test_two_masks_side_by_side_keep_the_users_spaces_and_case(tiny):
    passage = Passage("Oh,  I SAW [MASK] [MASK]  today")
    for _ in range(2):
        mask = masks(tiny("roberta"), passage.text, top=VOCABULARY)[0]
        word = next(each for each in mask.predictions if each.pieces == ("Ġthe",))
        passage = passage.replacing((mask.gap.span, word.filling))
    assert passage.text == "Oh,  I SAW the the  today"
    unfit = {each.label for each in mask.predictions if each.filling is None}
    assert {"</s>", "<mask>", "‹F0›"} <= unfit


@pytest.mark.parametrize(
    ("text", "span", "written"),
    [
        ("[MASK] Train", (0, 6), "The"),
        ("[MASK] train", (0, 6), "the"),
        ("Take [MASK] train", (5, 11), "the"),
        ("In Old Town", (3, 6), "The"),
        ("[MASK][MASK]", (6, 12), " the"),
    ],
)
def test_fillings_of_an_uncased_model(tiny, text, span, written):
    tokenizer = load_tokenizer(tiny("bert"))
    assert filling(tokenizer, tokenizer.ids("the"), text, span) == written


@pytest.mark.parametrize("family", ENCODERS)
def test_candidates_are_tokenized_in_context_and_every_piece_is_scored(tiny, family):
    (mask,) = masks(tiny(family), "I saw [MASK] train", top=VOCABULARY, candidates=("the", "zebras"))
    short, long = mask.candidates
    tokenizer, reference = load_tokenizer(tiny(family)), load_reference(family, tiny(family))
    listed = next(each for each in mask.predictions if each.ids[0] == tokenizer.ids(" the")[0])
    assert short.log_probability == pytest.approx(math.log(listed.probability), abs=1e-4)

    left, pieces = [*tokenizer.template.opening, *tokenizer.ids("I saw")], tokenizer.ids(" zebras")
    right, expected = [*tokenizer.ids(" train"), *tokenizer.template.closing], 0.0
    for known, piece in enumerate(pieces):
        ids = left + pieces[:known] + [tokenizer.mask_id] * (len(pieces) - known) + right
        expected += float(reference_log_probabilities(reference, ids, len(left) + known)[piece])
    assert len(long.pieces) == len(pieces) > 1
    assert long.log_probability == pytest.approx(expected, abs=1e-3)


def test_a_mask_beyond_the_context_gets_a_window(tiny):
    text = "[MASK] " + "the " * 150 + "a [MASK] of"
    events = list(FillMaskRequest(str(tiny("bert")), Passage(text), compute=Compute("cpu")).run())
    first, second = last(events, MasksFilled).per_mask
    assert "window" in notices(events)
    assert len(last(events, MasksFilled).cloze.tokens) > CONTEXT
    for mask, window in ((first, "[MASK] " + "the " * 61), (second, "the " * 59 + "a [MASK] of")):
        expected = masks(tiny("bert"), window)[0].predictions[0]
        assert mask.predictions[0].probability == pytest.approx(expected.probability, abs=1e-5)


def test_the_command_refuses_a_decoder_with_no_candidates(tiny):
    with pytest.raises(ClozelabError, match="is a decoder"):
        clozelab.fill_mask(tiny("gpt2"), "a [MASK]")


def test_editing_a_passage_keeps_its_other_masks():
    passage = (
        Passage("one two three").hiding((0, 3)).hiding((4, 13)).replacing(((0, 3), "seven")).revealing((6, 9))
    )
    assert [passage.text[start:end] for start, end in passage.hidden_spans] == [" three"]
