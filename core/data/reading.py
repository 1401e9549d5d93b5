"""The one way in: a file's examples, in the form that a task needs."""

from contextlib import closing
from pathlib import Path

from core.data.examples import LabelledData, TableRead
from core.data.files.sources import files_of, source_name
from core.data.files.table import Table
from core.data.forms.answers import ANSWERS
from core.data.forms.chats import CHATS
from core.data.forms.classes import CLASSES
from core.data.forms.form import DataForm, Reading
from core.data.forms.label_sets import LABEL_SETS
from core.data.forms.numbers import NUMBERS
from core.data.forms.plain import PLAIN
from core.data.forms.tags import TAGS
from core.data.forms.texts import TEXTS
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Progress, Steps

# A refusal points to the first that recognises the file.
FORMS: dict[str, DataForm] = {
    form.name: form for form in (ANSWERS, TAGS, TEXTS, CLASSES, NUMBERS, PLAIN, LABEL_SETS, CHATS)
}


def inspect_data(path: Path, options: ReadOptions, form: DataForm, *, for_training: bool = False) -> Job:
    data = yield from read_examples(path, options, form)
    if for_training:
        form.check(data)
    yield data


def read_examples(
    path: Path,
    options: ReadOptions,
    form: DataForm = CLASSES,
    *,
    labelled: bool = True,
    borrowed: bool = False,
) -> Steps[LabelledData]:
    """`borrowed` columns were chosen for another file, so this one may lack them."""
    yield Progress(f"Reading {source_name(path)}")
    if options.skip_labels and "skip_labels" not in form.own_options:
        raise ClozelabError("--skip-label works only with --task classification, multilabel or regression.")
    reading, table = Reading(path, options, labelled, borrowed), None
    steps = (form.read_parallel if len(files_of(path)) > 1 else form.read)(reading)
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
                else f"The file seems to hold {holds}, which --task {form.task} takes."
            )
    return None
