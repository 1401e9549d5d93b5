"""The logit lens: the vocabulary head reads each layer's output, and not only the last one's."""

import torch
from torch import Tensor

from core.interpret.results import LayersRead
from core.jobs.events import Job, Unavailable
from core.models.model import Model
from core.nn.hooks import HIDDEN_STATES, Recorder
from core.probing.mask_filler import MaskFiller
from core.probing.passage import Passage
from core.probing.queries import Query, windows
from core.probing.reading import read_one_mask


def read_layers(model: Model, passage: Passage, mask: int = 0, top: int = 5) -> Job:
    filler, cloze, gap = yield from read_one_mask(model, passage, mask)
    if not isinstance(filler, MaskFiller):
        yield Unavailable(
            f"{filler.model.name} writes a span with its decoder, so no one position carries the prediction "
            "from layer to layer. Choose an encoder, such as BERT."
        )
        return
    (query,) = windows(filler.model, Query(cloze.input_ids, cloze.segments, gap.positions))
    rows = _each_layer(filler.model, query)
    results = [filler.ranked(cloze, gap, row, top) for row in rows]
    yield LayersRead(
        tuple(result.predictions for result in results),
        tuple(filler.token_at(cloze, gap, row, int(rows[-1].argmax())) for row in rows),
        tuple(result.original for result in results if result.original),
    )


@torch.inference_mode()
def _each_layer(model: Model, query: Query) -> Tensor:
    recorder = Recorder(*HIDDEN_STATES)
    model.hooked(recorder).body(model.pad([query.ids])[0], None, model.pad([query.segments])[0])
    states = [hidden[0, query.positions[0]] for hidden in recorder.hidden_states("encoder")]
    return model.normalised(model.unembed(torch.stack(states))).cpu()
