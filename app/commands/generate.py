"""Continue a prompt under several decoding strategies at once."""

from argparse import ArgumentParser, Namespace

from app.commands.console import Console, Report
from app.commands.options import add_model_options, add_text_argument, text_of
from core.decoding.requests import GenerateRequest
from core.decoding.results import Generated
from core.decoding.strategies import DEFAULT_STRATEGIES, parse_strategy
from core.jobs.wording import counted


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument(
        "--strategy",
        action="append",
        metavar="S",
        help="greedy, beam:width=4,length-penalty=1, or sample: with any of top-k=40,top-p=0.9,min-p=0.05,"
        "temperature=0.7. Any of them also takes repetition-penalty=1.2,no-repeat-ngram=3,stop=TEXT,model=M",
    )
    parser.add_argument("--max-new-tokens", type=int, default=64, metavar="N", help="default 64")
    parser.add_argument(
        "--min-new-tokens", type=int, default=0, metavar="N", help="forbid the end token until then"
    )
    parser.add_argument("--chat", action="store_true", help="put the prompt in the model's chat template")
    parser.add_argument("--system", default="", metavar="TEXT", help="a system message; implies --chat")
    add_text_argument(parser, "prompt")


def run(arguments: Namespace, console: Console) -> Report:
    names = arguments.strategy or [str(strategy) for strategy in DEFAULT_STRATEGIES]
    request = GenerateRequest(
        arguments.model,
        text_of(arguments.prompt, arguments, console),
        tuple(map(parse_strategy, names)),
        arguments.max_new_tokens,
        arguments.min_new_tokens,
        arguments.seed,
        arguments.compute,
        chat=arguments.chat or bool(arguments.system),
        system=arguments.system,
    )
    for model in request.models:
        console.fetch(model)
    generated = console.result(request.run(), Generated)
    offered = any(column.offers_chat for column in generated.columns)
    if offered != request.chat:
        console.notices.append(
            "The prompt is continued as plain text. Add --chat to put it in the model's chat template."
            if offered
            else "The model has no chat template, so the prompt is used as it is."
        )
    columns = list(zip(names, generated.columns, strict=True))
    results = [
        {
            "strategy": name,
            "text": column.text,
            "ids": column.ids,
            "log_probability": column.log_probability,
            "ending": column.ending,
        }
        for name, column in columns
    ]
    text = "\n\n".join(
        f"── {name} ({counted(len(column.ids), 'token')}, log-probability {column.log_probability:.2f})\n"
        + column.text
        for name, column in columns
    )
    return Report({"results": results, "seconds": generated.seconds}, text)
