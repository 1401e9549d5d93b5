"""The job that gives the prediction head each layer's output, and not only the last one's."""

import torch
from torch import Tensor

from core.jobs.events import Job, Unavailable
from core.models.model import Model
from core.nn.hooks import Capture
from core.probing.mask_filler import MaskFiller
from core.probing.opening import open_mask
from core.probing.queries import Query, windows
from core.probing.requests import OneMaskRequest
from core.probing.results import LayersRead


def read_layers(request: OneMaskRequest) -> Job:
    filler, cloze, gap = yield from open_mask(request)
    if not isinstance(filler, MaskFiller):
        yield Unavailable(
            f"{filler.model.name} writes a span with its decoder, so no one position carries the prediction "
            "from layer to layer. Choose an encoder, such as BERT."
        )
        return
    (query,) = windows(filler.model, Query(cloze.input_ids, cloze.segments, gap.positions))
    rows = _each_layer(filler.model, query)
    results = [filler.ranked(cloze, gap, row, request.top) for row in rows]
    yield LayersRead(
        tuple(result.predictions for result in results),
        tuple(filler.token_at(cloze, gap, row, int(rows[-1].argmax())) for row in rows),
        tuple(result.original for result in results if result.original),
    )


@torch.inference_mode()
def _each_layer(model: Model, query: Query) -> Tensor:
    capture = Capture("hidden")
    model.body(model.pad([query.ids])[0], None, model.pad([query.segments])[0], capture)
    states = [hidden[0, query.positions[0]] for hidden in capture["encoder", "hidden"]]
    return model.log_probabilities(torch.stack(states)).cpu()
