"""Edits of many masks at once, against the same edits worked out character by character."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.jobs.errors import ClozelabError
from core.probing.cloze import read_cloze
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest
from core.text.backend.loading import load_tokenizer

TEXT = "the train was late again, and we missed the ferry"
SPANS = st.sets(st.integers(0, len(TEXT)), max_size=10).map(lambda cuts: list(pairwise(sorted(cuts)))[::2])


def covered(spans):
    return {at for span in spans for at in range(*span)}


@given(SPANS, SPANS)
def test_hiding_revealing_and_replacing(first, second):
    passage = Passage(TEXT).hiding(*first)
    assert covered(passage.hiding(*second).hidden_spans) == covered(first + second)
    assert covered(passage.revealing(*second).hidden_spans) == covered(first) - covered(second)
    letters = [(letter, at in covered(first)) for at, letter in enumerate(TEXT)]
    for start, end in reversed(second):
        letters[start:end] = [("#", False)] * 2
    edited = passage.replacing(*((span, "##") for span in second))
    assert [(letter, at in covered(edited.hidden_spans)) for at, letter in enumerate(edited.text)] == letters


@given(SPANS)
def test_a_token_is_blank_if_a_hidden_span_touches_it(tiny, spans):
    tokenizer = load_tokenizer(tiny("bert"))
    cloze = read_cloze(tokenizer, tokenizer.mask_id, Passage(TEXT).hiding(*spans))
    touched = [
        at for at, token in enumerate(cloze.tokens) if covered([(token.start, token.end)]) & covered(spans)
    ]
    assert [blank.position for blank in cloze.blanks] == touched


@pytest.mark.parametrize("work", [{"joint": True}, {"candidates": ("the",)}])
def test_work_that_takes_passes_for_each_mask_has_a_limit(tiny, work):
    with pytest.raises(ClozelabError, match="at most 500 masks, and the text has 501"):
        list(FillMaskRequest(str(tiny("bert")), Passage("a [MASK] " * 501), **work).run())
