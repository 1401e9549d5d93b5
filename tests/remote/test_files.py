"""Which files go to a host, and which a host may write here."""

import json
import os
import shutil
import stat
import time
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

import clozelab
from core.jobs.events import Progress
from core.jobs.options import Parameter, _declared
from core.jobs.requests import Request
from core.jobs.serialising import all_subclasses
from core.remote import fetching
from core.remote.entry import disconnect_all
from core.remote.frames import Data
from core.remote.mirror import Mirror, below_root
from core.remote.needs import MODEL_FIELDS
from core.remote.server_files import FileBegins, TreeEnds
from core.remote.session import Session
from core.storage.away import Away
from core.storage.hosts import Host, save_host
from core.storage.runs import Run
from core.tasks.requests import PredictRequest
from tests.support.remote_runs import events_of, small_run, weights_in
from tests.support.ssh_server import PROGRAM, wait_until

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")


def test_a_file_goes_once_and_only_its_owner_can_read_it(gpu, tiny, tmp_path):
    (first := tmp_path / "$(touch x) `id`; 'a' *.txt").write_text(
        "".join(f"line {n}\n" for n in range(60_000))
    )
    sent = []
    for file in (first, first, shutil.copy(first, tmp_path / "copy.txt")):
        disconnect_all()
        before = gpu.line.passed["up"]
        clozelab.compare_models(tiny("bert"), file, beside=tiny("bert"), limit=8, host="gpu")
        sent.append(gpu.line.passed["up"] - before)
    assert sent[0] > first.stat().st_size > 30 * max(sent[1:])
    assert gpu.copy_of(first).read_bytes() == first.read_bytes()
    kept = [each for each in (gpu.home / ".local/share/clozelab").rglob("*") if not each.is_symlink()]
    assert {stat.S_IMODE(each.stat().st_mode) & 0o077 for each in kept} == {0}
    assert not list(gpu.home.rglob("x"))


def test_the_host_sees_each_change_here_and_no_text_is_taken_for_a_file(gpu, tiny, tmp_path):
    model, folder, secret = tiny("bert"), tmp_path / "texts", tmp_path / "secret.txt"
    folder.mkdir(), secret.write_text("private")
    for name in "abc":
        (folder / f"{name}.txt").write_text(f"the {name} train")

    def found():
        return sorted(
            each.text for each in clozelab.search(folder, model=model, query=str(secret), host="gpu").results
        )

    assert found() == ["the a train", "the b train", "the c train"]
    (folder / "b.txt").unlink(), (folder / "c.txt").write_text("the d train")
    assert found() == ["the a train", "the d train"]
    clozelab.sentence_vectors(model, [str(secret)], host="gpu")
    assert not gpu.copy_of(secret).exists()
    shutil.rmtree(folder)
    with pytest.raises(clozelab.ClozelabError) as here:
        clozelab.compare_models(model, folder, beside=model)
    with pytest.raises(clozelab.ClozelabError) as there:
        clozelab.compare_models(model, folder, beside=model, host="gpu")
    assert str(there.value) == str(here.value)


def test_an_interrupted_transfer_leaves_no_half_file(gpu, tiny, tmp_path):
    (large := tmp_path / "large.txt").write_bytes(b"a line\n" * 3_000_000)
    with closing(events_of(PredictRequest(str(tiny("bert")), large))) as job:
        next(each for each in job if isinstance(each, Progress) and each.done > 3_000_000)
        wait_until(lambda: list(gpu.home.rglob(".large.txt.*")))
        gpu.line.cut()
    wait_until(lambda: not gpu.processes())
    assert list(gpu.home.rglob("*large.txt*")) == []


def test_an_output_is_refused_as_it_is_here_and_no_input_is_replaced(gpu, learner, colours, tmp_path):
    run = clozelab.finetune(learner, task="classification", train=colours, max_steps=1, host="gpu").run
    (tmp_path / "alias").symlink_to(tmp_path)
    (tmp_path / "taken").mkdir(), (tmp_path / "taken/mine.txt").write_text("private")
    before = colours.read_bytes()
    for out, message in (
        (colours, "was trained on colours.tsv"),
        (tmp_path / "alias/colours.tsv", "same file as"),
    ):
        with pytest.raises(clozelab.ClozelabError, match=message):
            clozelab.predict(run, ["a text"], out=out, host="gpu")
    with pytest.raises(clozelab.ClozelabError, match=f"^{tmp_path}/taken already exists"):
        clozelab.export(run, out=tmp_path / "taken", host="gpu")
    assert colours.read_bytes() == before
    assert not list(gpu.home.rglob("mine.txt"))
    assert clozelab.evaluate(run, colours, host="gpu").metrics == clozelab.evaluate(run, colours).metrics


@pytest.mark.parametrize("has_network", [True, False])
def test_a_model_is_downloaded_there_or_else_sent_from_here(start_host, hub, tiny, has_network):
    gpu = start_host({} if has_network else {"HF_HUB_OFFLINE": "1"})
    hub.offer("me/bert", tiny("bert"))
    there = clozelab.fill_mask("me/bert", "a [MASK]", host="gpu")
    assert any("is sent from here" in each for each in there.notices) != has_network
    assert bool(list(gpu.home.glob(".cache/huggingface/hub/*/snapshots/*/*.safetensors"))) == has_network
    assert Path(os.environ["HF_HUB_CACHE"], "models--me--bert").exists() != has_network
    assert there.rows == clozelab.fill_mask("me/bert", "a [MASK]").rows


def test_removing_the_files_first_brings_back_the_models(gpu, learner, colours):
    run = list(events_of(small_run(learner, colours, steps=1)))[-1].run
    assert {str(run), str(learner), str(colours)} <= clozelab.host_files("gpu").files.keys()
    assert weights_in(run) == []
    clozelab.host_files("gpu", remove=True)
    assert (len(weights_in(run)), list(gpu.home.glob(".local/share/clozelab/clients/*"))) == (1, [])
    assert clozelab.evaluate(run, colours, host="gpu").metrics == clozelab.evaluate(run, colours).metrics


def test_no_mistake_here_loses_weights_that_are_only_there(gpu, learner, colours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_host(Host("gpu", "./" + gpu.script("old", f'exec {PROGRAM} "$@"')))
    list(events_of(small_run(learner, colours, Path("run"), steps=4)))
    with pytest.raises(clozelab.ClozelabError, match="already exists"):
        clozelab.export("run", out="run", host="gpu")
    Path("run").rename("moved")
    with pytest.raises(clozelab.ClozelabError):
        clozelab.predict("run", ["a"], host="gpu")
    time.sleep(1)  # a run is known by its folder, and the second in which it began
    given = {"task": "classification", "train": colours, "out": "run", "host": "gpu"}
    assert clozelab.finetune(learner, max_steps=9, **given).steps == 9
    (gpu.home / "old").unlink()
    save_host(Host("gpu"))
    assert clozelab.predict("moved", ["a"]).rows
    assert (Run.open(Path("moved")).record["steps"], len(weights_in(Path("moved")))) == (4, 1)


def test_a_model_goes_without_its_neighbours_and_leaves_them_alone(gpu, learner, colours, tmp_path):
    model = shutil.copytree(learner, tmp_path / "model")
    (model / "data").mkdir(), (model / "passwords.txt").write_text("private")
    given = {
        "task": "classification",
        "train": shutil.copy(colours, model / "data"),
        "out": model / "data/run",
    }
    for steps in (2, 3):
        assert clozelab.finetune(model, max_steps=steps, host="gpu", **given).steps == steps
        clozelab.tokenize(model, "a", host="gpu")
        shutil.rmtree(given["out"])
    assert not list(gpu.home.rglob("passwords.txt"))


class Replying:
    """A host that answers with whatever it likes."""

    def __init__(self, *files):
        self._files = files

    def call(self, *_):
        for name, content in self._files:
            yield from (FileBegins(name, len(content)), Data(content))
        yield TreeEnds(())


def fetch_from(connection, run):
    session = Session(Host("gpu"), connection, Mirror("/root-there", Path()))
    list(
        fetching.fetch(
            session, [fetching.Target(run, Away("gpu", "", str(run), places=(str(run.parent / "a.csv"),)))]
        )
    )


@pytest.mark.parametrize(
    "name",
    [
        "../outside",
        "a/../../outside",
        "/outside",
        "..\\outside",
        "C:outside",
        "",
        "Host.JSON",
        "host.json.",
        "link/x",
    ],
)
def test_a_reply_can_write_only_inside_the_runs_folder(tmp_path, name):
    (run := tmp_path / "runs/run").mkdir(parents=True)
    if name.startswith("link") and os.name != "nt":
        (run / "link").symlink_to(tmp_path)
    elif name.startswith("link"):
        name = "link/../../x"
    with pytest.raises(clozelab.ClozelabError, match="gpu tried to write"):
        fetch_from(Replying((name, b"text")), run)
    assert [name for _, _, names in os.walk(tmp_path) for name in names] == []


def test_a_record_cannot_name_a_file_for_the_next_resume_to_send(tmp_path):
    def record(name):
        return Replying(
            ("run.json", json.dumps({"format": 1, "data": [{"file": str(tmp_path / name)}]}).encode())
        )

    for name in ("secret", "run/../secret"):
        with pytest.raises(clozelab.ClozelabError, match="which was never sent"):
            fetch_from(record(name), tmp_path / "run")
    assert not (tmp_path / "run").exists()
    fetch_from(record("a.csv"), tmp_path / "run")
    assert (tmp_path / "run/run.json").exists()


NAMES = st.lists(
    st.text("aé東 ,'.$", min_size=1).filter(lambda name: name.strip(". ")), min_size=1, max_size=4
)


@given(st.sampled_from(["C:\\", "d:\\", "\\\\server\\share\\"]), NAMES)
def test_a_path_from_windows_comes_back_as_it_was(drive, names):
    mirror, path = Mirror("/home/zoë/0123/files", Path(), is_windows=True), PureWindowsPath(drive, *names)
    there = f"{mirror.root}/{below_root(path)}"
    assert "//" not in there
    whole, sentence = json.loads(mirror.here(json.dumps([there, f"Saved {there}"]).encode()))
    assert (whole, sentence) == (str(path), f"Saved {path.as_posix()}")


def test_every_option_that_names_a_model_is_known_to_be_one():
    declared = [each for kind in all_subclasses(Request) for each in _declared(kind).items()]
    named = {name for name, each in declared if isinstance(each, Parameter) and each.option.role == "model"}
    assert {"model", "teacher"} <= named <= MODEL_FIELDS
