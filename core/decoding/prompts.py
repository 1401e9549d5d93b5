"""Fits a prompt and its continuation into a model's context."""

from core.decoding.searches import Limits
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.models.config import Kind
from core.models.model import Model


def fit_prompt(model: Model, text: str, max_new: int, min_new: int) -> Steps[tuple[tuple[int, ...], Limits]]:
    config, template = model.config, model.tokenizer.template
    ids, context, overhead = model.tokenizer.ids(text), config.max_tokens, template.overhead(pair=False)
    if config.kind is Kind.ENCODER_DECODER:
        if len(ids) + overhead > context:
            yield Notice(
                f"The input has {len(ids):,} tokens; only the first {context - overhead:,} are read."
            )
        ids, _ = template.wrap(ids[: context - overhead])
        room = context
    else:
        if len(ids) + overhead >= context:
            kept = context - overhead - min(max_new, context // 2)
            yield Notice(
                f"The prompt has {len(ids):,} tokens and {model.name} holds {context:,}, "
                f"so only the last {kept:,} are read."
            )
            ids = ids[-kept:]
        ids, _ = template.wrap(ids)
        ids = ids or ([] if config.start_id is None else [config.start_id])
        room = context - len(ids)
    if not ids:
        raise ClozelabError(f"The prompt is empty, and {model.name} has no start token to begin from.")
    if max_new > room:
        yield Notice(f"{model.name} holds {context:,} tokens, so the output stops after {room:,} new ones.")
    end_ids = tuple(token for token in config.end_ids if token < config.vocabulary)
    return tuple(ids), Limits(min(max_new, room), min_new, end_ids)
