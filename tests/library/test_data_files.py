"""Several files, splits and offsets, from the library and the commands."""

import json
import shutil

import pytest
import torch
import transformers as hf

import clozelab
from app.commands.parser import run_command
from clozelab import ClozelabError
from core.jobs.events import Control
from core.storage.runs import Run
from core.training.events import StepDone
from core.training.requests import FinetuneRequest
from tests.support.layouts import jsonl

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
QUICK = {"task": "classification", "max_steps": 6, "learning_rate": 5e-3}


@pytest.fixture
def records(colours):
    return [line.split("\t") for line in colours.read_text(encoding="utf-8").splitlines()[1:]]


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return str(tmp_path / name)

    return write


@pytest.fixture
def halves(write, records):
    """Each has one class."""
    return [
        write("a.tsv", "text\tlabel", *map("\t".join, records[:40])),
        write("b.jsonl", jsonl(*({"review": text, "class": label} for text, label in records[40:]))),
    ]


def losses(result):
    return [row["loss"] for row in result.rows]


def resumed(run, out):
    """The same run again, cut off after its third step and taken up from its record."""
    request = FinetuneRequest(**vars(FinetuneRequest.of_run(Run.open(run.run).record)) | {"out": out})
    job = request.run(Control())
    next(event for event in job if isinstance(event, StepDone) and event.step == 3)
    job.close()
    return clozelab.resume(out)


def test_a_list_of_files_trains_as_one_file_of_them_all_and_resumes(learner, colours, halves, tmp_path):
    whole, run = (clozelab.finetune(learner, train=each, **QUICK) for each in (colours, halves))
    assert losses(run) == losses(whole) == losses(resumed(run, tmp_path / "again"))
    (used,) = Run.open(run.run).record["data"]
    assert (used["file"], used["more_files"], used["examples"]) == (halves[0], halves[1:], 80)

    scored = clozelab.evaluate(run.run, halves)
    assert (scored.examples, scored.metrics) == (80, clozelab.evaluate(run.run, colours).metrics)
    rows = clozelab.predict(run.run, halves).rows
    assert [row["file"] for row in rows] == ["a.tsv"] * 40 + ["b.jsonl"] * 40
    assert [row["prediction"] for row in rows] == [row["predicted"] for row in scored.rows]
    assert clozelab.predict(run.run, ["absent.csv"]).rows[0]["text"] == "absent.csv"


def test_a_run_does_not_resume_if_its_second_file_has_changed(learner, halves, tmp_path, write):
    run = clozelab.finetune(learner, train=halves, **QUICK)
    Run.open(run.run).update(status="cancelled")
    write("b.jsonl", jsonl({"text": "other", "label": "rare"}))
    with pytest.raises(ClozelabError, match=r"b\.jsonl has changed"):
        clozelab.resume(run.run)


def test_an_audit_of_several_files_names_each_suspects_file(learner, halves, tmp_path, capsys):
    assert run_command(["audit", "--json", "--task", "classification", "--model", str(learner), *halves]) == 0
    places = {
        each["example"]: (each["file"], each["line"])
        for each in json.loads(capsys.readouterr().out)["suspects"]
    }
    assert (len(places), places[40], places[41]) == (80, ("a.tsv", 41), ("b.jsonl", 1))
    clozelab.correct(halves, task="classification", labels={41: "<b>common</b>"}, out=tmp_path / "all.csv")
    found = clozelab.inspect_data(tmp_path / "all.csv", task="classification")
    assert found.labels == {"<b>common</b>": 41, "rare": 39}
    with pytest.raises(ClozelabError, match=r"would overwrite b\.jsonl"):
        clozelab.audit(halves, task="classification", model=learner, out=halves[1])


def test_no_file_and_one_file_twice_are_refused(learner, colours):
    task = {"task": "classification"}
    for files, said in (
        ([], "is empty. Give at least one file"),
        ([colours, colours], "twice"),
        (None, "not None"),
    ):
        for call in (
            lambda given: clozelab.finetune(learner, train=given, **task),
            lambda given: clozelab.baselines(train=given, model=learner, **task),
            lambda given: clozelab.evaluate(learner, given, **task),
            lambda given: clozelab.audit(given, model=learner, **task),
            lambda given: clozelab.correct(given, **task),
            lambda given: clozelab.inspect_data(given, **task),
        ):
            with pytest.raises(ClozelabError, match=said):
                call(files)


def test_splits_are_chosen_for_training_and_validation_and_resume(learner, records, write, tmp_path):
    file = write("all.json", json.dumps({"val": records[::4], "train": records[1::2], "test": records[2::4]}))
    run = clozelab.finetune(learner, train=file, split="train", validation_split="val", **QUICK)
    used = [(each["columns"]["split"], each["examples"]) for each in Run.open(run.run).record["data"]]
    assert used == [("train", 40), ("val", 20)]
    assert losses(resumed(run, tmp_path / "again")) == losses(run)
    assert clozelab.evaluate(run.run, file, split="val").metrics == run.validation[0].metrics
    clozelab.correct(file, task="classification", split="val", labels={1: "rare"})
    assert clozelab.correct(file, task="classification", split="test").corrected == 0


def test_texts_and_labels_in_two_files_or_on_one_line(learner, colours, records, write, tmp_path):
    texts, labels = zip(*records, strict=True)
    whole = clozelab.finetune(learner, train=colours, **QUICK)
    for file, options in (
        (f"{write('x.txt', *texts)},{write('y.txt', *labels)}", {}),
        (
            write("lines.txt", *(f"{label} {text}" for text, label in records), "rare "),
            {"separator": "space"},
        ),
    ):
        run = clozelab.finetune(learner, train=file, **QUICK, **options)
        again = resumed(run, tmp_path / f"again{len(options)}")
        assert losses(run) == losses(whole) == losses(again)
        assert clozelab.evaluate(run.run, file, **options).examples == 80
        assert [row["text"] for row in clozelab.predict(run.run, file, **options).rows][:80] == list(texts)
        given = {"task": "classification", "model": learner, **options}
        assert len(clozelab.audit(file, **given).suspects) == 80
        assert clozelab.baselines(train=file, **given).training == 68


@pytest.mark.real_models
def test_an_indented_answer_has_the_loss_that_transformers_gives(real, write):
    folder = real("HuggingFaceTB/SmolLM2-135M-Instruct")
    turns = [
        {"role": "user", "content": "Write the body."},
        {"role": "assistant", "content": "    x = 1\n    return x"},
    ]
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    prompt, whole = (
        tokenizer.apply_chat_template(turns[:n], add_generation_prompt=n == 1, return_dict=False)
        for n in (1, 2)
    )
    ids = torch.tensor([whole[:-1]])  # a line break follows the end token
    # The prompt's last line break makes one token with the indentation.
    labels = ids.masked_fill(torch.arange(ids.shape[1]) < len(prompt) - 1, -100)
    with torch.no_grad():
        loss = hf.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(ids, labels=labels).loss
    assert float(loss) == pytest.approx(5.0636, abs=1e-3)
    for record in ({"messages": turns}, {"prompt": turns[:1], "completion": turns[1:]}):
        found = clozelab.evaluate(folder, write("chat.jsonl", jsonl(record)), task="chat")
        assert found.loss == pytest.approx(5.0636, abs=1e-3)


@pytest.mark.real_models
def test_entities_have_offsets_into_the_text_as_it_was_given(real, write, tmp_path):
    model, text = clozelab.load(real("dslim/bert-base-NER")), "  Nokia opened in Stoke-on-Trent."
    for data in (
        [text],
        write("a.txt", text),
        write("a.csv", "id,text", f"1,{text}"),
        write("a.jsonl", jsonl({"text": text})),
    ):
        for out in ("out.jsonl", "out.csv"):
            (row,) = clozelab.predict(model, data, task="tagging", out=tmp_path / out).rows
        assert row["text"] == text
        assert row["entity_spans"] == [
            {"text": "Nokia", "label": "ORG", "start": 2, "end": 7},
            {"text": "Stoke-on-Trent", "label": "LOC", "start": 18, "end": 32},
        ]
        assert row["entities"] == "Nokia (ORG); Stoke-on-Trent (LOC)"
        assert row["tagged_words"][1] == {"word": "opened", "tag": "O", "start": 8, "end": 14}
        assert json.loads((tmp_path / "out.jsonl").read_bytes()) == row
        assert text in (tmp_path / "out.csv").read_text(encoding="utf-8")


def test_predictions_replace_neither_a_runs_data_nor_its_log(learner, colours, tmp_path):
    more, checked = (shutil.copy(colours, tmp_path / name) for name in ("more.tsv", "checked.tsv"))
    run = clozelab.finetune(
        learner, task="classification", train=[colours, more], validation=checked, max_steps=1
    ).run
    for target, cause in (
        (colours, "was trained on colours.tsv"),
        (more, "was trained on more.tsv"),
        (checked, "was validated on checked.tsv"),
        (run / "metrics.jsonl", "is the log of a run"),
    ):
        before = target.read_bytes()
        with pytest.raises(clozelab.ClozelabError, match=cause):
            clozelab.predict(run, ["the train"], out=target)
        assert target.read_bytes() == before
