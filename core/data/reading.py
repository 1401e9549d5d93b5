"""The one way in: a file's examples, in the form that a task needs."""

from contextlib import closing
from pathlib import Path

from core.data.examples import Form, LabelledData, TableRead
from core.data.files.sources import files_of, source_name
from core.data.files.table import Table
from core.data.forms.answers import Answers
from core.data.forms.classes import Classes
from core.data.forms.form import DataForm, Reading
from core.data.forms.numbers import Numbers
from core.data.forms.plain import Plain
from core.data.forms.tags import Tags
from core.data.forms.texts import Texts
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Progress, Steps

# A refusal points to the first that recognises the file.
FORMS: dict[Form, DataForm] = {
    form.name: form for form in (Answers(), Tags(), Texts(), Classes(), Numbers(), Plain())
}


def inspect_data(path: Path, options: ReadOptions, form: Form, *, for_training: bool = False) -> Job:
    data = yield from read_examples(path, options, form)
    if for_training:
        FORMS[form].check(data)
    yield data


def read_examples(
    path: Path, options: ReadOptions, form: Form = "classes", *, labelled: bool = True, borrowed: bool = False
) -> Steps[LabelledData]:
    """`borrowed` columns were chosen for another file, so this one may lack them."""
    yield Progress(f"Reading {source_name(path)}")
    if options.skip_labels and form not in ("classes", "numbers"):
        raise ClozelabError("--skip-label works only with --task classification or regression. Remove it.")
    reading, table = Reading(path, options, labelled, borrowed), None
    steps = (FORMS[form].read_parallel if len(files_of(path)) > 1 else FORMS[form].read)(reading)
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


def _task_that_fits(table: Table, refused: Form) -> str | None:
    for form in FORMS.values():
        if holds := form.recognises(table):
            return (
                None
                if form.name == refused
                else f"The file seems to hold {holds}, which --task {form.task} takes."
            )
    return None
