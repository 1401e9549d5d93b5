"""The catalogue's sets as data for an experiment."""

from core.data.catalogue import PUBLIC, PublicFile, PublicSet, public_sets
from core.experiments.design import Dataset
from core.experiments.kinds import TASK_NAMES


def _source(known: PublicSet, files: tuple[PublicFile, ...]) -> str:
    return f"{PUBLIC}{known.name}/{files[0].name}" if files else ""


def public_datasets() -> list[tuple[PublicSet, Dataset]]:
    """Where a set has no test file, its validation file is tested on."""
    found = []
    for known in (each for each in public_sets() if each.tasks[0] in TASK_NAMES):
        validation, test = (known.validation, known.others) if known.others else ((), known.validation)
        sources = (_source(known, known.train),), _source(known, validation), _source(known, test)
        found.append((known, Dataset(known.name, known.tasks[0], *sources)))
    return found


def public_corpora() -> list[tuple[PublicSet, str]]:
    return [(known, _source(known, known.train)) for known in public_sets() if "mlm" in known.tasks]
