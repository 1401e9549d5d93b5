"""The doctor's report."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from core.jobs.requests import Result
from core.jobs.tables import Rows


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Report(Result):
    """Sent again after each check. It holds nothing of the user's, so it can go into a bug report."""

    device: str
    system: Mapping[str, str]
    checks: list[Check]
    total: int
    json_keys = "device passed checks system"

    @property
    def rows(self) -> Rows:
        return list(map(asdict, self.checks))

    @property
    def passed(self) -> bool:
        return all(each.passed for each in self.checks)

    @property
    def text(self) -> str:
        failed = sum(not each.passed for each in self.checks)
        verdict = f"{failed} of {self.total} checks failed." if failed else f"All {self.total} checks passed."
        return "\n".join(
            [
                *(f"{name}: {value}" for name, value in self.system.items()),
                "",
                *(f"{'ok  ' if each.passed else 'FAIL'}  {each.name}: {each.detail}" for each in self.checks),
                *(["", verdict] if len(self.checks) == self.total else []),
            ]
        )
