"""Continue a prompt under several decoding strategies at once."""

from argparse import ArgumentParser, Namespace

from app.commands.console import Console, Report
from app.commands.options import add_model_options
from core.decoding.requests import Generated, GenerateRequest
from core.decoding.strategies import DEFAULT_STRATEGIES, parse_strategy
from core.jobs.wording import counted


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument(
        "--strategy",
        action="append",
        metavar="S",
        help="greedy, beam:width=4, or sample: with any of top-k=40,top-p=0.9,temperature=0.7",
    )
    parser.add_argument("--max-new-tokens", type=int, default=64, metavar="N", help="default 64")
    parser.add_argument(
        "--min-new-tokens", type=int, default=0, metavar="N", help="forbid the end token until then"
    )
    parser.add_argument("prompt", metavar="PROMPT")


def run(arguments: Namespace, console: Console) -> Report:
    names = arguments.strategy or [str(strategy) for strategy in DEFAULT_STRATEGIES]
    request = GenerateRequest(
        arguments.model,
        arguments.prompt,
        tuple(map(parse_strategy, names)),
        arguments.max_new_tokens,
        arguments.min_new_tokens,
        arguments.seed,
        arguments.device,
    )
    console.fetch(request.model)
    generated = console.result(request.run(), Generated)
    columns = list(zip(names, generated.columns, strict=True))
    results = [
        {"strategy": name, "text": column.text, "ids": column.ids, "log_probability": column.log_probability}
        for name, column in columns
    ]
    text = "\n\n".join(
        f"── {name} ({counted(len(column.ids), 'token')}, log-probability {column.log_probability:.2f})\n"
        + column.text
        for name, column in columns
    )
    return Report({"results": results, "seconds": generated.seconds}, text)
