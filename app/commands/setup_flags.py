"""The flags of the commands that set up a computer, or a room of them."""

from argparse import ArgumentParser
from pathlib import Path


def pack(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new or an empty folder")
    parser.add_argument(
        "--lesson",
        dest="lessons",
        action="append",
        default=[],
        metavar="N|FILE",
        help="a lesson's number or file; by default, every built-in one",
    )


def install_pack(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="made by pack")


def launcher(parser: ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="take it away again")
