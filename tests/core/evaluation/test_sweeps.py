"""Sweeps over prompt sets, going on after a stop, pseudo-perplexity, and scales from several files."""

import json
import math
from dataclasses import replace
from itertools import pairwise

import pytest

import clozelab
from app.commands.parser import run_command
from core.decoding.requests import GenerateRequest
from core.decoding.strategies import Strategy
from core.evaluation.comparison import Comparison, Item
from core.evaluation.metrics.definitions import Judges, Measured
from core.evaluation.metrics.perplexity import measure_perplexity
from core.evaluation.ratings.opening import import_tables
from core.evaluation.ratings.study import Opened
from core.evaluation.writing.names import Sweep
from core.evaluation.writing.prompt_sets import PromptSet
from core.evaluation.writing.requests import WriteRequest
from core.evaluation.writing.trade_off import repetition_of
from core.jobs.errors import ClozelabError
from core.jobs.events import Progress
from resources import resource_path
from tests.support.jobs import last, notices
from tests.support.tiny_models import SENTENCES

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")


def test_repetition_worked_on_paper():
    # Of five 4-grams, the last two came before. The second text has one, and the third none.
    measure = repetition_of(["a b c a b c a b", "one two three four", "too short", None])
    assert (measure.value, measure.present.tolist()) == (2 / 6, [True, True, False, False])


def test_a_sweep_has_a_point_for_each_value_and_for_the_references(tiny, tmp_path, capsys):
    model, rows = str(tiny("gpt2")), [(f"Day {number}:", SENTENCES[number % 4][:40]) for number in range(12)]
    (path := tmp_path / "set.jsonl").write_text(
        "".join(json.dumps({"input": a, "reference": b}) + "\n" for a, b in rows)
    )
    words = [
        "--model",
        model,
        "--perplexity-model",
        model,
        "--max-new-tokens",
        "8",
        "--value",
        "2",
        "--value",
        "0",
    ]
    assert (
        run_command(
            ["sweep", *words, "--strategy", "sample:top-k=9", "--strategy", "greedy", "--json", str(path)]
        )
        == 0
    )
    cold, hot, greedy, references = json.loads(capsys.readouterr().out)["points"]
    assert [(each["strategy"], each["value"]) for each in (cold, hot, greedy, references)] == [
        ("top-k 9", 0),
        ("top-k 9", 2),
        ("greedy", None),
        ("references", None),
    ]
    assert cold["texts"] == greedy["texts"]
    alone = clozelab.generate(
        model, "Day 5:", strategies=["sample:top-k=9,temperature=2"], max_new_tokens=8, seed=5
    )
    assert hot["texts"][5] == alone.results[0].text
    for name, texts in (("in", [a for a, _ in rows]), ("out", [b for _, b in rows])):
        (tmp_path / f"{name}.txt").write_text("\n".join(texts))
    scored = clozelab.score(outputs=tmp_path / "out.txt", inputs=tmp_path / "in.txt", perplexity_model=model)
    assert references["metrics"]["perplexity"] == pytest.approx(scored.metrics["perplexity"], rel=1e-4)
    low, high = hot["intervals"]["perplexity"]
    assert low < hot["metrics"]["perplexity"] < high
    assert "chrf" in set(hot["metrics"]) - set(references["metrics"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategies": ["greedy"]}, "No strategy has temperature"),
        ({"setting": "top-k", "values": [1.5]}, "whole numbers"),
        ({"setting": "top-p", "values": [7]}, "top-p"),
        ({"setting": "width", "strategies": ["beam:groups=4"]}, "4 groups need"),
        ({"setting": "heat"}, "setting must be one of"),
    ],
)
def test_a_sweep_that_cannot_run_is_refused(tiny, options, message):
    with pytest.raises(ClozelabError, match=message):
        clozelab.sweep(tiny("gpt2"), resource_path("samples/openings.txt"), **options)


def test_strategies_that_differ_only_in_the_swept_setting_give_one_curve():
    systems = Sweep("top-p", (0.5,)).systems([Strategy("sample"), Strategy("sample", top_p=0.9)])
    assert systems == {"sample @ top-p 0.5": Strategy("sample", top_p=0.5)}


def test_a_curve_ends_where_its_limit_is_off():
    systems = Sweep("no-repeat-ngram", (0, 3, 1)).systems([Strategy()])
    assert [each.no_repeat_ngram for each in systems.values()] == [1, 3, 0]


def test_line_breaks_that_end_a_continuation_are_not_scored(tiny):
    comparison = Comparison("", (Item("The train"),), {"a": (" was late.",), "b": (" was late.\n\n\n",)})
    judges = Judges(perplexity=str(tiny("gpt2")), given_input=True)
    found = last(measure_perplexity(comparison, judges), Measured).by_system
    assert found["a"].value == pytest.approx(found["b"].value)


def test_a_stopped_set_keeps_its_outputs_and_goes_on(tiny):
    def request(seed=0):
        strategies = tuple(Strategy("sample", top_k=k, model=str(tiny("gpt2"))) for k in (5, 50))
        prompts = PromptSet("days", [Item(f"Day {number}") for number in range(6)])
        return WriteRequest(prompts, GenerateRequest("", "", strategies, 8, seed=seed))

    whole = last(request().run(), Opened).comparison.outputs
    with pytest.raises(ClozelabError, match="No output was finished"):
        list(replace(request(), only_kept=True).run())
    job = request().run()
    next(each for each in job if isinstance(each, Progress) and each.done == 6)
    job.close()
    kept = last(replace(request(), only_kept=True).run(), Opened).comparison.outputs
    assert kept == {"top-k 5": whole["top-k 5"], "top-k 50": (None,) * 6}
    assert "went on" not in str(notices(list(request(seed=9).run())))
    events = list(request().run())
    assert "had written 6 outputs" in str(notices(events))
    assert events[-1].comparison.outputs == whole


def test_an_encoder_gives_pseudo_perplexity(tiny, tmp_path):
    (path := tmp_path / "texts.txt").write_text(
        "\n".join(texts := [each[:30].strip() for each in SENTENCES[:3]])
    )
    scored = clozelab.score(outputs=path, perplexity_model=tiny("bert"))
    total = sum(each["log_probability"] for each in clozelab.probe(tiny("bert"), path).to_dict()["rows"])
    tokens = sum(len(clozelab.tokenize(tiny("bert"), text).tokens) for text in texts)
    assert scored.metrics["perplexity"] == pytest.approx(math.exp(-total / tokens), rel=1e-4)
    assert "pseudo-perplexity" in scored.notices[0]


def test_a_scale_comes_from_every_file(tmp_path):
    for rater, ratings in (("ann", (3, 5)), ("bo", (0, 7))):
        rows = (f"q{number},one,text {number},{rater},{value}\n" for number, value in enumerate(ratings))
        (tmp_path / f"{rater}.csv").write_text("input,system,output,rater,quality\n" + "".join(rows))
    events = list(import_tables(sorted(tmp_path.glob("*.csv")), None))
    opened = [each for each in events if isinstance(each, Opened)][-1]
    assert [(each.lowest, each.highest) for each in opened.criteria] == [(0, 7)]
    assert len(opened.ratings) == 4
    assert "runs from 0 to 7" in str(notices(events))


@pytest.mark.acceptance
@pytest.mark.real_models
def test_on_gpt2_repetition_falls_and_perplexity_rises_with_temperature(real, record_property):
    points = clozelab.sweep(real("gpt2"), resource_path("samples/openings.txt"), max_new_tokens=48).points

    figures = [(each.value, each.metrics["repetition"], each.metrics["perplexity"]) for each in points]
    record_property("temperature, repetition, perplexity", figures)
    for colder, hotter in pairwise(points):
        assert colder.metrics["perplexity"] < hotter.metrics["perplexity"]
        assert colder.metrics["repetition"] >= hotter.metrics["repetition"]
    assert points[0].intervals["repetition"][0] > points[-1].intervals["repetition"][1]
