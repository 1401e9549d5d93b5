"""Checking this computer, and what a precision costs a model."""

from dataclasses import asdict, dataclass

from clozelab._options import File, one_file
from clozelab._result import Result
from clozelab._running import Runner, explained, training
from core.data.options import check_encoding
from core.doctor.requests import DoctorRequest
from core.doctor.results import Check, Report
from core.evaluation.requests import PrecisionRequest
from core.storage.precision_costs import PrecisionCost


@dataclass(frozen=True, kw_only=True, repr=False)
class Diagnosis(Result):
    device: str
    passed: bool
    checks: list[Check]
    system: dict[str, str]


@explained
def doctor(*, device: str = "auto") -> Diagnosis:
    """Run a small job of each kind on a device and on the plain CPU, and compare their numbers."""
    runner = Runner()
    with training(stops=False):
        report = runner.last(DoctorRequest(device).run(), Report)
    return runner.finished(
        Diagnosis(
            device=report.device,
            passed=report.passed,
            checks=list(report.checks),
            system=dict(report.system),
            rows=list(map(asdict, report.checks)),
            _text=str(report),
        )
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class PrecisionCheck(Result):
    precision: str
    positions: int
    agreement: float
    exact_perplexity: float | None
    perplexity: float | None


@explained
def check_precision(
    model: File, *, precision: str = "compact", data: File | None = None, encoding: str | None = None
) -> PrecisionCheck:
    """Measure a model's perplexity and top token at a precision, beside exact."""
    check_encoding(encoding)
    runner = Runner()
    text = None if data is None else one_file(data, "only the start of one text is measured")
    request = PrecisionRequest(str(model), precision, text, encoding)
    runner.fetch(str(model))
    cost = runner.last(request.run(), PrecisionCost)
    figures = {name: getattr(cost, name) for name in PrecisionCheck.__annotations__}
    return runner.finished(PrecisionCheck(**figures, rows=[figures], _text=str(cost)))
