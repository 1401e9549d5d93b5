"""What every operation has from its one declaration."""

import json
import re
from pathlib import Path

import pytest

import clozelab
from app.commands.copying import command_line, python_call
from app.commands.parser import run_command
from app.widgets.option_names import in_window_terms
from clozelab._running import Runner
from core.jobs.errors import ClozelabError
from core.jobs.mentions import flag, hint
from core.jobs.requests import Request
from core.jobs.serialising import from_bytes, to_bytes
from core.operations import OPERATIONS, options_of
from core.tasks.registry import TASKS
from scripts.reference import WRITTEN
from tests.support.every_command import ABOUT_COMPUTERS, every_command

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")


@pytest.mark.parametrize("path", WRITTEN, ids=lambda path: path.name)
def test_the_stubs_and_the_manuals_options_are_up_to_date(path):
    assert path.read_text(encoding="utf-8") == WRITTEN[path](), "Run: python -m scripts.reference"


def test_each_result_keeps_a_request_that_its_command_and_its_call_ask_for_again(
    hub, tiny, tmp_path, monkeypatch
):
    lines, results, call = every_command(tmp_path / "work", hub, tiny), [], Runner.call
    monkeypatch.chdir(tmp_path / "work")
    with monkeypatch.context() as patched:
        patched.setattr(Runner, "call", lambda *given: results.append(call(*given)) or results[-1])
        assert [run_command(words) for words in lines] == [0] * len(lines)
    assert {type(each.request) for each in results} == {
        OPERATIONS[name] for name in OPERATIONS.keys() - ABOUT_COMPUTERS
    }
    for result in results:
        copy = from_bytes(to_bytes(result))
        assert (json.dumps(copy.to_dict()), repr(copy)) == (json.dumps(result.to_dict()), repr(result))
        assert copy.request == result.request
        assert result._repr_html_().startswith("<table>")

    def stop(request, _control):
        asked.append(request)
        raise ClozelabError("Enough.")

    monkeypatch.setattr(Request, "events", stop)
    # Only the file that a design or a lesson came from is not kept.
    for request in (
        each.request for each in results if not {"design", "lessons"} & vars(each.request).keys()
    ):
        asked = []
        assert run_command(command_line(request)[1:]) == 2
        with pytest.raises(ClozelabError, match="Enough"):
            exec(python_call(request), {})
        assert asked == [request] * 2


def test_a_message_names_its_option_as_data():
    error = ClozelabError(
        f"“a (--separator)” is odd. Leave it out{hint('skip_label', -1)}, or use {flag('task', 'mlm')}."
    )
    assert str(error) == "“a (--separator)” is odd. Leave it out (--skip-label=-1), or use --task mlm."
    assert [each[:2] for each in error.options] == [("skip_label", "-1"), ("task", "mlm")]
    assert in_window_terms(str(error), error.options) == (
        "“a (--separator)” is odd. Leave it out (on Fine-tune: Read as › Leave out a label), or use the task "
        f"“{TASKS['mlm'].title}”."
    )


def test_no_message_of_core_spells_a_flag():
    ours = "|".join(each.flag for operation in OPERATIONS.values() for each in options_of(operation).values())
    spelled = []
    for path in (Path(clozelab.__file__).parents[1] / "core").rglob("*.py"):
        # What starts ssh, Slurm and torchrun spells their flags, but still none of ours in a sentence.
        starts_programs = path.parent.name == "remote" or path.name == "hosts.py"
        pattern = rf'"[^"\n]*[ (]--({ours})\b' if starts_programs else r'"[^"\n]*[ ("]--[a-z{]'
        spelled += [path.name] * bool(re.search(pattern, path.read_text(encoding="utf-8")))
    assert spelled == ["mentions.py"]  # in its example
