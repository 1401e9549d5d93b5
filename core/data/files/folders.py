"""A folder for each class, with a text in each file."""

import re
from collections import Counter
from pathlib import Path

from core.data.files import text
from core.data.files.sources import TEXT_SUFFIXES, files_within, suffix_of
from core.data.files.table import Row, Table
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps, quietly
from core.jobs.mentions import hint
from core.jobs.wording import counted, listed

_SPLITS = re.compile(r"train(ing)?|test(ing)?|dev|val(id(ation)?)?", re.IGNORECASE)


def folder_table(folder: Path, encoding: str | None, *, labelled: bool) -> Steps[Table]:
    name, found = folder.absolute().name, [path.relative_to(folder) for path in files_within(folder)]
    # 20 Newsgroups and Reuters number their files, with or without an ending.
    files = [path for path in found if suffix_of(path) in TEXT_SUFFIXES or suffix_of(path)[1:].isdecimal()]
    if any(len(path.parts) > 1 for path in files):
        files = [path for path in files if len(path.parts) > 1]  # a README stands beside the classes
    if not files:
        raise ClozelabError(f"The folder {name} has no text files. Give a file, or a folder for each class.")
    if labelled:
        _check_depth(name, files)
    if sum((folder / path).stat().st_size for path in files) > text.MAX_BYTES:
        raise text.too_large(folder)
    if others := sorted(path.as_posix() for path in set(found) - set(files)):
        yield Notice(f"{name}: only the classes' text files are read. Left out: {listed(others, 3)}.")
    rows, encodings = [], Counter[str]()
    for number, path in enumerate(files, 1):
        if number % 200 == 0:
            yield Progress(f"Reading {name}", number, len(files))
        try:
            read = yield from quietly(text.read_text(folder / path, encoding))
        except ClozelabError as error:
            raise ClozelabError(f"In {name}/{path.parent.as_posix()}: {error}") from error
        encodings[read.encoding] += 1
        rows.append(Row(number, [path.as_posix(), read.content.strip(), path.parent.name]))
    if (
        labelled
        and len({row.cells[2] for row in rows}) == len(rows)
        and any("\n" in row.cells[1] for row in rows)
    ):
        yield Notice(
            f"{name}: each class has one file, and a whole file is one text. If each line is a text, save a "
            "table with a text and a label in each row."
        )
    older = [f"{counted(n, 'file')} as {each}" for each, n in encodings.items() if not each.startswith("utf")]
    if older and not encoding:
        yield Notice(
            f"{name}: not every file is UTF-8. Read {listed(older)}. If letters look wrong, choose the "
            f"encoding{hint('encoding')}."
        )
    usual = encodings.most_common(1)[0][0]
    kind = "a folder for each class" if files[0].parent.name else "a text in each file"
    return Table(
        folder, ("file", "text", "label"), rows, kind, unit="file", encoding=usual, bookkeeping=frozenset([0])
    )


def _check_depth(name: str, files: list[Path]) -> None:
    tops = sorted({path.parts[0] for path in files if len(path.parts) > 1})
    if any(len(path.parts) > 2 for path in files) or (tops and all(map(_SPLITS.fullmatch, tops))):
        raise ClozelabError(
            f"The folders in {name} ({listed(tops)}) are not classes: a class holds text files, and no "
            "folders. Choose the folder that the classes are in."
        )
