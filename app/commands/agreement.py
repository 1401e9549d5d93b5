"""Measure how far raters agree with each other, and metrics with them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.commands.console import Console, Report, table
from app.commands.judges import add_judge_options, judges_of
from app.commands.options import add_encoding_option
from core.data.files.opening import read_table
from core.data.files.table import Table, plain_name
from core.data.options import ReadOptions
from core.evaluation.metrics.definitions import Measured
from core.evaluation.ratings.sheets import is_sheet
from core.evaluation.ratings.tabular import from_table
from core.evaluation.requests import MeasureRequest
from core.evaluation.roles import KNOWN_NAMES, Role, detect_roles
from core.evaluation.statistics.agreement import Agreement, AgreementRequest
from core.evaluation.statistics.resampling import FEWEST_ITEMS
from core.jobs.errors import ClozelabError
from core.jobs.wording import listed

_COLUMNS = {"rater": Role.RATER, "output": Role.OUTPUT, "reference": Role.REFERENCE, "item": Role.ITEM}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--ratings", required=True, type=Path, metavar="FILE", help="a table with a row a rating"
    )
    parser.add_argument("--criterion", required=True, metavar="COLUMN", help="the column of ratings")
    for name in _COLUMNS:
        about = "what is rated; by default, an input and a system" if name == "item" else f"the {name}"
        parser.add_argument(
            f"--{name}-column", nargs="+", action="extend", default=[], metavar="COLUMN", help=about
        )
    add_encoding_option(parser)
    add_judge_options(parser)


def _roles(ratings: Table, arguments: Namespace) -> list[Role]:
    others = {Role.RATING: Role.NOTHING, Role.RATED_BY: Role.NOTHING}
    roles = [others.get(role, role) for role in detect_roles(ratings)]
    if not (arguments.output_column or Role.RATER in roles):  # then unknown columns were taken for outputs
        roles = [
            role if plain_name(name) in KNOWN_NAMES else Role.NOTHING
            for name, role in zip(ratings.names, roles, strict=True)
        ]
    for option, role in _COLUMNS.items():
        chosen = [ratings.find(name) for name in getattr(arguments, f"{option}_column")]
        if chosen:
            roles = [Role.NOTHING if each is role else each for each in roles]
        if chosen and role is Role.ITEM:
            roles = _by_item_columns(ratings, roles, chosen)
        for index in chosen if role is not Role.ITEM else ():
            roles[index] = role
    roles[ratings.find(arguments.criterion)] = Role.RATING
    if Role.RATER not in roles:
        raise ClozelabError(
            f"{ratings.path.name}: it is not clear which column names the rater "
            f"({listed(ratings.names, 20)}). Give --rater-column."
        )
    return roles


def _by_item_columns(ratings: Table, roles: list[Role], chosen: list[int]) -> list[Role]:
    """Only these say what is rated. An output or a system that varies within an item is set aside."""
    keys = [tuple(row.cells[index] for index in chosen) for row in ratings.rows]
    result = []
    for index, role in enumerate(roles):
        varies = len(set(zip(keys, ratings.column(index), strict=True))) > len(set(keys))
        if index in chosen and role not in (Role.SYSTEM, Role.AGAINST, Role.OUTPUT):
            result.append(Role.ITEM)
        else:
            result.append(Role.NOTHING if varies and role in (Role.SYSTEM, Role.OUTPUT, Role.INPUT) else role)
    return (
        result if Role.ITEM in result else [Role.NOTHING if role is Role.INPUT else role for role in result]
    )


def run(arguments: Namespace, console: Console) -> Report:
    named = [
        arguments.criterion,
        *(name for option in _COLUMNS for name in getattr(arguments, f"{option}_column")),
    ]
    ratings = console.value(
        read_table(
            arguments.ratings,
            KNOWN_NAMES | set(map(plain_name, named)),
            ReadOptions(encoding=arguments.encoding),
        )
    )
    if is_sheet(ratings):
        raise ClozelabError(
            f"{ratings.path.name} is a blind sheet. Import it on the Evaluate page, and export the ratings."
        )
    imported = console.value(from_table(ratings, _roles(ratings, arguments)))
    if not imported.ratings:
        raise ClozelabError(f"{ratings.path.name} has no ratings in “{arguments.criterion}”.")
    request = MeasureRequest(imported.comparison, judges_of(arguments, console), diversity=False)
    measured = tuple(console.results(request.run(), Measured))
    found = console.result(
        AgreementRequest(imported.criteria[0], imported.ratings, measured).run(), Agreement
    )
    console.notices += filter(None, [found.caveat])
    if not found.correlations:
        console.notices.append("Correlations with metrics need a column of outputs and one of references.")
    elif any(each.spearman is None for each in found.correlations):
        console.notices.append(
            f"A correlation needs at least {FEWEST_ITEMS} items whose scores and ratings vary."
        )
    spearman = {each.metric.key: each.spearman for each in found.correlations}
    fields = {
        "items": len(found.units),
        "raters": len(found.raters),
        "alpha": found.alphas,
        "spearman": spearman,
    }
    figures = {f"alpha, {level}": value for level, value in found.alphas.items()}
    figures |= {f"Spearman with {each.metric.title}": each.spearman for each in found.correlations}
    rows = [(name, fields[name]) for name in ("items", "raters")]
    return Report(
        fields,
        table(rows + [(name, "–" if value is None else f"{value:.4f}") for name, value in figures.items()]),
    )
