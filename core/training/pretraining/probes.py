"""The job that asks each snapshot of a run about the same sentences."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from core.decoding.generate import generate
from core.decoding.results import Generated
from core.decoding.strategies import Prompt, Strategy
from core.jobs.events import Job, Progress, Steps, last_of
from core.jobs.options import MAX_SEED
from core.jobs.wording import percent
from core.models.config import Kind
from core.models.shared import shared_model
from core.probing.fill_mask import fill_mask
from core.probing.passage import MASK, Passage
from core.probing.results import MasksFilled
from core.storage.compute import Compute
from core.training.pretraining.results import Probed

_SAMPLE_TOKENS = 24


def probe(
    snapshots: Sequence[tuple[int, Path]],
    sentences: Sequence[str],
    compute: Compute,
    known: Mapping[tuple[Path, str], str],
) -> Job:
    answers = dict(known)
    yield Probed(dict(answers), snapshots, sentences)
    for done, (_, folder) in enumerate(reversed(snapshots)):
        for sentence in sentences:
            if (folder, sentence) not in answers and folder.is_dir():  # the run may have thinned it out since
                yield Progress("Asking the snapshots", done, len(snapshots))
                answers[folder, sentence] = yield from _answer(folder, sentence, compute)
                yield Probed(dict(answers), snapshots, sentences)


def _answer(folder: Path, sentence: str, compute: Compute) -> Steps[str]:
    model = yield from shared_model(str(folder), compute)
    if model.config.kind is Kind.DECODER:
        prompt, sampler = sentence.partition(MASK)[0].rstrip(), Strategy("sample", top_k=40)
        # With one seed for all, a young model would go on from every sentence in the same words.
        seed = zlib.crc32(prompt.encode(errors="replace")) % MAX_SEED
        generated = yield from last_of(
            generate([model], Prompt(prompt, _SAMPLE_TOKENS), [sampler], seed), Generated
        )
        (written,) = generated.columns
        unknown = model.tokenizer.unknown_id
        return "…" + "".join(
            " [UNK]" if token == unknown else text
            for token, text in zip(written.ids, written.texts, strict=True)
        )
    text = sentence if MASK in sentence else f"{sentence} {MASK}"
    filled = yield from last_of(fill_mask(model, Passage(text), top=3), MasksFilled)
    return "  |  ".join(
        "   ".join(f"“{each.label}” {percent(each.probability)}" for each in mask.predictions)
        for mask in filled.per_mask
    )
