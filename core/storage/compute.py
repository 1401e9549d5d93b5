"""Where and how models run."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from core.jobs.errors import ClozelabError

DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "exact", "fast", "compact")
Precision: TypeAlias = Literal["exact", "fast", "compact"]
BYTES_A_WEIGHT = {"exact": 4.0, "fast": 2.0, "compact": 1.25}  # compact has scales, and 16-bit embeddings


@dataclass(frozen=True)
class Compute:
    device: str = "auto"
    precision: str = "auto"
    packing: bool = True  # whether a CPU lays the weights out for its kernels

    def __post_init__(self) -> None:
        for name, choices in (("device", DEVICES), ("precision", PRECISIONS)):
            if getattr(self, name) not in choices:
                raise ClozelabError(
                    f"The {name} must be one of {', '.join(choices)}, not “{getattr(self, name)}”."
                )

    def __str__(self) -> str:
        """As run.json keeps it: `cpu`, or `auto+fast+unpacked`."""
        return (
            self.device + f"+{self.precision}" * (self.precision != "auto") + "+unpacked" * (not self.packing)
        )

    @classmethod
    def parse(cls, text: str) -> Self:
        device, _, precision = text.removesuffix("+unpacked").partition("+")
        return cls(device, precision or "auto", not text.endswith("+unpacked"))


AUTO = Compute()
