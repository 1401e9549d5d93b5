"""The job that predicts every mask of a passage, each independently of the others."""

from torch import Tensor

from core.jobs.events import Job, Notice, Progress
from core.models.config import Head, Kind
from core.models.model import Model
from core.models.shared import shared_model
from core.probing.candidates import score_candidate
from core.probing.cloze import filling, masked_ids, read_cloze
from core.probing.queries import Query, answers, mask_id_of
from core.probing.requests import FillMaskRequest, MaskResult, MasksFilled, Prediction
from core.text.tokens import Token


def fill_mask(request: FillMaskRequest) -> Job:
    model = yield from shared_model(request.model, request.device)
    model.require("Filling masks", Kind.ENCODER)
    model.head(Head.VOCABULARY)
    mask_id, text = mask_id_of(model), request.passage.text
    cloze = read_cloze(model.tokenizer, mask_id, request.passage)
    yield cloze
    if cloze.blanks and len(cloze.tokens) > model.config.max_tokens:
        yield Notice(
            f"The text has {len(cloze.tokens):,} tokens and {model.name} reads {model.config.max_tokens:,}, "
            "so each mask is predicted from a window around it."
        )

    query = Query(masked_ids(cloze, mask_id), cloze.segments, [blank.position for blank in cloze.blanks])
    rows: list[Tensor] = []
    for batch in answers(model, [query] if cloze.blanks else []):
        rows += batch
        yield Progress("Predicting", len(rows), len(cloze.blanks))

    results = []
    for blank, row in zip(cloze.blanks, rows, strict=True):
        token = cloze.tokens[blank.position]
        best = row.topk(min(request.top, len(row))).indices.tolist()
        predictions = tuple(
            _prediction(model, row, each, rank, text, token) for rank, each in enumerate(best, 1)
        )
        original = None
        if not blank.typed:
            original = _prediction(model, row, token.id, int((row > row[token.id]).sum()) + 1, text, token)
        candidates = []
        for word in request.candidates:
            candidates.append((yield from score_candidate(model, cloze, blank, word)))
        results.append(MaskResult(token, predictions, original, tuple(candidates)))
    yield MasksFilled(request.passage, tuple(results))


def _prediction(model: Model, row: Tensor, token_id: int, rank: int, text: str, place: Token) -> Prediction:
    tokenizer = model.tokenizer
    return Prediction(
        token_id,
        tokenizer.piece(token_id),
        tokenizer.label(token_id),
        float(row[token_id].exp()),
        rank,
        filling(tokenizer, token_id, text, place),
    )
