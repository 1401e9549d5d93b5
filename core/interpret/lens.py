"""The logit lens: the final norm and the vocabulary head read every layer's output, not only the last."""

import torch
from torch import Tensor

from core.interpret.results import LayersRead
from core.jobs.events import Job
from core.models.model import Model
from core.models.scoring import PredictionSite, states_at
from core.nn.hooks import HIDDEN_STATES, Recorder
from core.probing.passage import Passage
from core.probing.reading import read_one_mask


def read_layers(model: Model, passage: Passage, mask: int = 0, top: int = 5, foil: str = "") -> Job:
    """Each layer's prediction for the mask, or for a span's first token. `foil` is a word to track too."""
    filler, cloze, gap = yield from read_one_mask(model, passage, mask)
    prediction_site, _ = yield from filler.ask(cloze, gap)
    foil_id = filler.one_token(cloze, gap, foil) if foil.strip() else None
    rows = _each_layer(model, prediction_site)
    results = [filler.ranked(cloze, gap, row, top) for row in rows]
    yield LayersRead(
        tuple(result.predictions for result in results),
        tuple(filler.token_at(cloze, gap, row, int(rows[-1].argmax())) for row in rows),
        tuple(result.original for result in results if result.original),
        () if foil_id is None else tuple(filler.token_at(cloze, gap, row, foil_id) for row in rows),
    )


@torch.inference_mode()
def _each_layer(model: Model, prediction_site: PredictionSite) -> Tensor:
    """[layers, vocabulary]: log-probabilities. An encoder-decoder's layers are its decoder's."""
    recorder, (*_, last) = Recorder(*HIDDEN_STATES), model.body.stacks
    states_at(model.hooked(recorder), [prediction_site])
    states = [hidden[0, prediction_site.place] for hidden in recorder.hidden_states(last)]
    return model.normalised(model.unembed(torch.stack(states))).cpu()
