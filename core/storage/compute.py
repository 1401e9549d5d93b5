"""Where and how models run."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self, TypeAlias

from core.jobs.options import Group, HasOptions, Option

DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "exact", "fast", "compact")
Precision: TypeAlias = Literal["exact", "fast", "compact"]
BYTES_A_WEIGHT = {"exact": 4.0, "fast": 2.0, "compact": 1.25}  # compact has scales, and 16-bit embeddings

_PRECISION = (
    "fast has 16-bit weights on a CPU, and trains in bfloat16. compact has 8-bit weights. auto is exact "
    "on a CPU."
)
Device: TypeAlias = Annotated[str, Option("auto takes a GPU if there is one.", choices=DEVICES)]


@dataclass(frozen=True)
class Compute(HasOptions):
    device: Device = "auto"
    precision: Annotated[str, Option(_PRECISION, choices=PRECISIONS)] = "auto"
    packing: Annotated[bool, Option("On a CPU, lay the weights out for the processor as they load.")] = True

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


ComputeOptions: TypeAlias = Annotated[Compute, Group()]
