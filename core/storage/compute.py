"""Where and how models run, as the one string that every request carries: `cpu`, or `auto+fast+unpacked`."""

from typing import NamedTuple, Self

DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "exact", "fast")


class Compute(NamedTuple):
    device: str = "auto"
    precision: str = "auto"
    packing: bool = True

    @classmethod
    def parse(cls, text: str) -> Self:
        device, *options = text.split("+")
        return cls(
            device, next((each for each in options if each in PRECISIONS), "auto"), "unpacked" not in options
        )

    def __str__(self) -> str:
        return (
            self.device + f"+{self.precision}" * (self.precision != "auto") + "+unpacked" * (not self.packing)
        )
