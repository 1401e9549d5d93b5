"""What a model is, before it is downloaded."""

from dataclasses import dataclass

from clozelab._options import File
from clozelab._result import Result
from clozelab._running import Runner, explained
from core.jobs.wording import file_size
from core.models import inspection
from core.storage.compute import Compute


@dataclass(frozen=True, kw_only=True, repr=False)
class ModelFacts(Result):
    family: str
    kind: str
    parameters: int
    download_bytes: int
    memory_bytes: int
    free_bytes: int
    fits: bool


@explained
def inspect_model(model: File, *, precision: str = "exact") -> ModelFacts:
    """Say whether a model is supported, its size, and whether it fits in memory. No weights are fetched."""
    runner = Runner()
    facts = runner.value(inspection.inspect_model(str(model), Compute(precision=precision).precision))
    where = f"The download is {file_size(facts.download_bytes)}." if facts.download_bytes else "It is here."
    return runner.finished(
        ModelFacts(
            family=facts.family,
            kind=facts.kind.value,
            parameters=facts.parameters,
            download_bytes=facts.download_bytes,
            memory_bytes=facts.memory,
            free_bytes=facts.free,
            fits=facts.fits,
            rows=[{"family": facts.family, "parameters": facts.parameters, "fits": facts.fits}],
            _text=f"{facts} {where}",
        )
    )
