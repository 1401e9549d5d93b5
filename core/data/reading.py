"""The one way in: a file's examples, in the form that a task needs."""

from contextlib import closing, suppress
from pathlib import Path

from core.data.examples import LabelledData, TableRead
from core.data.files.named_splits import SplitsFound, refuse_split
from core.data.files.opening import open_file
from core.data.files.sources import Source, files_of, parts_of, source_name
from core.data.files.table import Table
from core.data.forms.answers import ANSWERS
from core.data.forms.chats import CHATS
from core.data.forms.classes import CLASSES
from core.data.forms.columns import KNOWN_NAMES
from core.data.forms.form import DataForm, Reading
from core.data.forms.label_sets import LABEL_SETS
from core.data.forms.numbers import NUMBERS
from core.data.forms.plain import PLAIN
from core.data.forms.tags import TAGS
from core.data.forms.texts import TEXTS
from core.data.joining import joined
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Progress, Steps
from core.jobs.mentions import flag
from core.jobs.requests import request_for

# A refusal points to the first that recognises the file.
FORMS: dict[str, DataForm] = {
    form.name: form for form in (ANSWERS, TAGS, TEXTS, CLASSES, NUMBERS, PLAIN, LABEL_SETS, CHATS)
}


def find_splits(path: Path, encoding: str | None) -> Job:
    """Only `SplitsFound`, if the file has any. Its faults are for the job that uses it to report."""
    with suppress(ClozelabError, OSError):
        opening = open_file(path, KNOWN_NAMES, ReadOptions(encoding=encoding), labelled=False)
        yield from (event for event in opening if isinstance(event, SplitsFound))


def read_examples(
    source: Source,
    options: ReadOptions,
    form: DataForm = CLASSES,
    *,
    labelled: bool = True,
    borrowed: bool = False,
) -> Steps[LabelledData]:
    """`borrowed` columns were chosen for another file, so this one may lack them."""
    if options.skip_labels and "skip_labels" not in form.own_options:
        raise ClozelabError(
            f"{flag('skip_label')} works only with {flag('task', 'classification')}, multilabel or "
            "regression."
        )
    parts = list[LabelledData]()
    for path in parts_of(source):
        parts.append((yield from _read_part(Reading(path, options, labelled, borrowed or bool(parts)), form)))
    return joined(parts, form) if len(parts) > 1 else parts[0]


def _read_part(reading: Reading, form: DataForm) -> Steps[LabelledData]:
    yield Progress(f"Reading {source_name(reading.path)}")
    table, is_parallel = None, len(files_of(reading.path)) > 1
    if is_parallel:
        refuse_split(reading.path, reading.options.split)
    steps = (form.read_parallel if is_parallel else form.read)(reading)
    try:
        with closing(steps):
            while True:
                event = next(steps)
                table = event.table if isinstance(event, TableRead) else table
                yield event
    except StopIteration as end:
        data: LabelledData = end.value
        return data
    except ClozelabError as error:
        if table and (advice := _task_that_fits(table, form)):
            raise ClozelabError(f"{error} {advice}") from error
        raise


def _task_that_fits(table: Table, refused: DataForm) -> str | None:
    for form in FORMS.values():
        if holds := form.recognises(table):
            return (
                None
                if form is refused
                else f"The file seems to hold {holds}, which {flag('task', form.task)} takes."
            )
    return None


FindSplitsRequest = request_for(find_splits)
