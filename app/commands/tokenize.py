"""Split a text into a model's tokens."""

from argparse import ArgumentParser, Namespace

from app.commands.console import Console, Report, table
from app.commands.options import add_model_options, add_text_argument, text_of
from core.jobs.wording import counted
from core.tokenizing.requests import TokenizeRequest
from core.tokenizing.results import Tokenized


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_text_argument(parser, "text")


def run(arguments: Namespace, console: Console) -> Report:
    text = text_of(arguments.text, arguments, console)
    console.fetch(arguments.model, tokenizer_only=True)
    result = console.result(TokenizeRequest(arguments.model, text).run(), Tokenized)
    fields = [
        {"id": token.id, "token": piece, "start": token.start, "end": token.end}
        for token, piece in zip(result.tokens, result.pieces, strict=True)
    ]
    rows = [(token.id, token.label, token.start, token.end) for token in result.tokens]
    listing = table([("Id", "Token", "Start", "End"), *rows])
    return Report({"tokens": fields}, f"{listing}\n{counted(len(rows), 'token')}")
