"""The finished columns, in the form that the Evaluate page takes."""

from collections.abc import Sequence
from dataclasses import replace

from app.pages.decoding.column import Column
from core.evaluation.comparison import Comparison, Item
from core.evaluation.writing.names import system_names
from core.jobs.errors import ClozelabError
from core.jobs.wording import listed
from core.models.sources.catalogue import model_title


def as_comparison(columns: Sequence[Column], reference: str) -> Comparison:
    done = [
        (each.asked, each.written.text)
        for each in columns
        if each.asked and each.written and each.is_whole and not each.problem
    ]
    if len(done) < len(columns) or len({asked.prompt for asked, _ in done}) > 1:
        raise ClozelabError("Let every column finish the same prompt first, or remove those that cannot.")
    names = system_names([replace(asked.strategies[0], model=asked.model) for asked, _ in done])
    models = listed(dict.fromkeys(model_title(asked.model) for asked, _ in done), 3)
    item = Item(done[0][0].prompt, (reference.strip(),) if reference.strip() else ())
    return Comparison(
        f"{models}, from Decoding",
        [item],
        {name: [text] for name, (_, text) in zip(names, done, strict=True)},
    )
