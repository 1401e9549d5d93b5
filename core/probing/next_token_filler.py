"""A decoder fills a gap from the text before it, and never sees what follows.

At an earlier gap it reads the words that were hidden, as it does in training, or else its own best guess.
"""

from collections.abc import Sequence
from dataclasses import replace

from core.jobs.errors import ClozelabError
from core.jobs.events import Steps
from core.models.model import Model
from core.models.scoring import PredictionSite, predict_one
from core.probing.cloze import NO_MASK_TOKEN, Cloze, Gap
from core.probing.filler import Asked
from core.probing.mask_filler import MaskFiller
from core.probing.passage import Passage
from core.probing.queries import Query, left_context, sites_of
from core.probing.results import WordScore
from core.text.corruption import Shown
from core.text.tokens import Token

_MOST_GUESSES = 20


class NextTokenFiller(MaskFiller):
    def __init__(self, model: Model) -> None:
        super().__init__(model, NO_MASK_TOKEN)

    def read(self, passage: Passage) -> Cloze:
        cloze = super().read(passage)
        if sum(blank.typed for blank in cloze.blanks) > _MOST_GUESSES:
            raise ClozelabError(f"A decoder takes at most {_MOST_GUESSES} typed masks. Remove some.")
        ids, blanks = list(cloze.input_ids), []
        for blank in cloze.blanks:
            seen = cloze.tokens[blank.position] if blank.shown is Shown.MASK else blank.stand_in
            if blank.typed and blank is not cloze.blanks[-1]:
                (site,) = sites_of(self.model, Query(ids, cloze.segments, [blank.position]))
                best = int(predict_one(self.model, site).argmax())
                seen = Token(best, self.tokenizer.label(best))
            ids[blank.position] = seen.id
            blanks.append(replace(blank, stand_in=seen))
        return replace(cloze, blanks=tuple(blanks))

    def ask(self, cloze: Cloze, gap: Gap) -> Steps[Asked]:
        prediction_site, places = yield from super().ask(cloze, gap)
        ids = left_context(self.model, prediction_site.ids[: prediction_site.place])
        added = len(ids) - prediction_site.place
        before = {
            position: place + added for position, place in places.items() if place < prediction_site.place
        }
        return Asked(PredictionSite(ids, len(ids) - 1), before)

    def score_words(self, cloze: Cloze, words: Sequence[Gap]) -> Steps[list[WordScore]]:
        if cloze.blanks:
            raise ClozelabError(f"{self.model.name} can score the words only of a text with no typed mask.")
        return super().score_words(cloze, words)
