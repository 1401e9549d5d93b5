import csv
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from core.decoding.requests import GenerateRequest
from core.decoding.results import Generated
from core.decoding.strategies import Strategy
from core.evaluation.comparison import Comparison, Item, Rating, Unit, short_names
from core.evaluation.exports import write_ratings
from core.evaluation.line_files import from_line_files
from core.evaluation.metrics.overlap import measure_overlap
from core.evaluation.ratings.blind import in_order_for, prompts
from core.evaluation.ratings.opening import import_tables, open_latest, open_sample
from core.evaluation.ratings.sheets import write_sheet
from core.evaluation.ratings.study import Opened, Study
from core.evaluation.writing.prompt_sets import PromptSet, read_prompts
from core.evaluation.writing.requests import WriteRequest
from core.jobs.errors import ClozelabError
from core.storage.paths import evaluations_folder
from tests.support.jobs import last, notices, value_of
from tests.support.tiny_models import SENTENCES

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def write(tmp_path):
    def file(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return file


@pytest.fixture
def opened():
    return last(open_sample(), Opened)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def save_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return path


def test_files_of_unequal_length_are_refused_and_empty_lines_keep_their_place(write):
    references = write("ref.txt", "a\nb\nc\n\n\n")
    with pytest.raises(ClozelabError, match=r"out\.txt has 2 lines and ref\.txt has 3"):
        value_of(from_line_files([write("out.txt", "a\nb\n")], [references]))
    read = value_of(
        from_line_files([write("out.txt", "\nb\u2028b\r\n\n")], [references, write("more.txt", "x\n\nz")])
    )
    assert read.outputs == {"out": ["", "b\u2028b", ""]}
    assert [item.references for item in read.items] == [("a", "x"), ("b",), ("c", "z")]


@pytest.mark.parametrize(
    "text",
    [
        "input,ref 1,ref 2,x,y\nI,r,s,ix,iy\nJ,t,,jx,jy\n",
        "id;Model;Source;Hypothesis;Reference\n1;x;I;ix;r\n2;x;I;ix;s\n3;x;J;jx;t\n4;y;J;jy;t\n5;y;I;iy;r\n",
    ],
)
def test_wide_and_long_tables_give_the_same_comparison(write, text):
    comparison = last(import_tables([write("t.csv", text)], None), Opened).comparison
    assert comparison.items == [Item("I", ("r", "s")), Item("J", ("t",))]
    assert comparison.outputs == {"x": ("ix", "jx"), "y": ("iy", "jy")}


def test_a_sentence_that_comes_twice_in_a_test_set_counts_twice(write):
    table = write("t.csv", "source,reference,output\nHi,Hallo,Hallo\nHi,Hallo,Hallo\nBye,Tschüss,Weg\n")
    assert len(last(import_tables([table], None), Opened).comparison.items) == 3


def test_a_column_for_each_rater_with_gaps_and_decimal_commas(write):
    events = list(import_tables([write("t.csv", "text;rater 1;rater 2\nfirst;1;2,5\nsecond;;4\n")], None))
    assert {(each.rater, each.unit.item, each.value) for each in events[-1].ratings} == {
        ("rater 1", 0, 1),
        ("rater 2", 0, 2.5),
        ("rater 2", 1, 4),
    }
    assert "1 cell with no rating" in notices(events)


def test_a_rating_that_is_no_number_is_refused_with_its_line(write):
    with pytest.raises(ClozelabError, match="line 3: “good” is not a number"):
        list(import_tables([write("t.csv", "input,system,rater,rating\nI,x,p,1\nJ,x,p,good\n")], None))


def test_the_order_is_shuffled_and_no_system_keeps_to_one_side(opened):
    scale, _, pair = opened.criteria
    everything = prompts(opened.comparison, opened.salt, scale)
    first, second = (in_order_for(name, everything) for name in ("Ann", "Bo"))
    assert sorted(first) == sorted(second) == everything
    assert first != second
    assert [each.unit for each in first] != sorted(each.unit for each in first)
    as_a = Counter(each.shown[0] for each in prompts(opened.comparison, opened.salt, pair))
    assert all(5 <= as_a[system] <= 19 for system in opened.comparison.systems)


@pytest.mark.parametrize("kind", [0, 2])
def test_a_sheet_names_no_system_and_comes_back_to_the_right_ones(opened, tmp_path, kind):
    criterion, sheet = opened.criteria[kind], tmp_path / "sheet.csv"
    list(write_sheet(opened, criterion, sheet, references=True))
    assert not [name for name in opened.comparison.systems if name in sheet.read_text(encoding="utf-8")]
    header, *rows = rows_of(sheet)
    best = opened.comparison.outputs["rewording"]
    for row in rows:
        row[-1] = (
            ("5" if row[-2] in best else "1")
            if kind == 0
            else "a"
            if row[-3] in best
            else "B"
            if row[-2] in best
            else "tie"
        )
    unnamed = save_rows(tmp_path / "Bo.csv", [header, *rows[::-1]])
    rows[3][1] = "Ann"
    events = list(
        import_tables([save_rows(tmp_path / "copy.csv", [header, *rows]), unnamed, unnamed], opened)
    )
    ratings = last(events, Opened).ratings
    assert Counter(each.rater for each in ratings) == {"Ann": 36, "Bo": 36}
    assert "36 were there already" in notices(events)
    for rating in ratings:
        if kind == 0:
            assert rating.value == (5 if rating.unit.system == "rewording" else 1)
        else:
            assert rating.value == (0 if rating.unit.against == "rewording" else 0.5)

    list(write_ratings(opened.comparison, criterion, ratings, tmp_path / "all.csv"))
    for rater in ("Ann", "Bo"):
        opened.study.remove_ratings(criterion.name, rater)
    again = last(import_tables([tmp_path / "all.csv"], opened), Opened)
    assert (again.study, again.ratings) == (opened.study, ratings)


def test_a_faulty_sheet_adds_nothing(opened, tmp_path):
    list(write_sheet(opened, opened.criteria[0], tmp_path / "sheet.csv", references=False))
    header, first, second, *_ = rows_of(tmp_path / "sheet.csv")
    list(import_tables([save_rows(tmp_path / "Ann.csv", [header, [*second[:-1], "2"]])], opened))
    for row, cause in (
        ([*second[:-1], "6"], "line 3: 6 is outside the scale"),
        (["bcd", *second[1:-1], "3"], "line 3: the code “bcd” is not from the open"),
        ([*second[:-1], "3"], "Ann has already given"),
    ):
        with pytest.raises(ClozelabError, match=cause):
            list(import_tables([save_rows(tmp_path / "Ann.csv", [header, [*first[:-1], "4"], row])], opened))
    assert [each.value for each in opened.study.ratings()] == [2]


def test_a_sheet_may_say_not_applicable_but_not_hold_two_peoples_columns(opened, tmp_path):
    list(write_sheet(opened, opened.criteria[0], tmp_path / "sheet.csv", references=False))
    header, first, second, *_ = rows_of(tmp_path / "sheet.csv")
    both = [[*header, "rating of Bo"], [*first[:-1], "4", "2"]]
    with pytest.raises(ClozelabError, match="2 columns of ratings"):
        list(import_tables([save_rows(tmp_path / "both.csv", both)], opened))
    rows = [header, [*first[:-1], "4"], [*second[:-1], "n/a"]]
    list(import_tables([save_rows(tmp_path / "Ann.csv", rows)], opened))
    assert [each.value for each in opened.study.ratings()] == [4]


def test_other_spacing_does_not_split_an_item(write):
    table = write("t.csv", "input,system,output,rater,rating\na b,x,c d,p,1\na\xa0b,x,c  d,q,2\n")
    assert len(last(import_tables([table], None), Opened).comparison.items) == 1


def test_two_tables_of_bare_ratings_stay_apart(write):
    first = last(import_tables([write("a.csv", "rater 1,rater 2\n1,2\n3,3\n")], None), Opened)
    second = last(import_tables([write("b.csv", "rater 1,rater 2\n5,4\n4,4\n")], first), Opened)
    assert sorted(each.value for each in second.ratings) == [4, 4, 4, 5]


def test_neither_a_column_nor_added_references_go_missing_unnoticed(write):
    events = list(import_tables([write("a.csv", "input,output,rating,baseline\nI,o,1,b\n")], None))
    assert "1 column not used" in notices(events)
    fuller = write("b.csv", "input,output,rating,reference\nI,o,1,r\n")
    assert last(import_tables([fuller], last(events, Opened)), Opened).comparison.items == [Item("I", ("r",))]


def test_accents_stored_in_two_ways_are_pointed_out():
    said = notices(measure_overlap(Comparison("", [Item("", ("für",))], {"x": ["fu\u0308r"], "y": ["für"]})))
    assert ("x and the references store" in said, "y and the" in said) == (True, False)


def test_short_names_keep_what_differs():
    assert list(short_names(["a-long-model, beam 4", "a-long-model, greedy"]).values()) == [
        "…beam 4",
        "…greedy",
    ]
    assert list(short_names(["beam 4", "beam 8"]).values()) == ["beam 4", "beam 8"]


def test_an_evaluation_of_format_1():
    evaluations_folder().mkdir(parents=True)
    path = Path(shutil.copy(FIXTURES / "evaluation-v1.sqlite", evaluations_folder()))
    opened = last(open_latest(), Opened)
    assert opened.comparison.items == [Item("Say hello.", ("Hello.", "Hi.")), Item("Say goodbye.")]
    assert opened.comparison.outputs == {"greedy": ("Hello.", "Bye."), "beam 4": ("Hi there.", None)}
    assert opened.ratings == (
        Rating("Quality", "Ann", Unit(1, "greedy"), 4),
        Rating("Preference", "Bo", Unit(0, "beam 4", "greedy"), 0.5),
    )
    # A sheet that was handed out must still come back.
    assert [each.code for each in prompts(opened.comparison, opened.salt, opened.criteria[2])] == [
        "jbczvfhdmb"
    ]
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ClozelabError, match="newer Clozelab"):
        Study(path).read()


def test_a_damaged_evaluation_is_named_and_left_alone(opened):
    damaged = Study.of(Comparison("other", [Item()], {"s": ["\ud800"]})).path
    damaged.write_bytes(b"not a database" * 100)
    events = list(open_latest())
    assert (damaged.name in notices(events), events[-1].study) == (True, opened.study)
    assert damaged.read_bytes() == b"not a database" * 100


def test_prompts_gather_their_references_from_a_table(write):
    assert last(read_prompts(write("p.csv", "mr,ref\nA,one\nB,three\nA,two\n")), PromptSet).items == [
        Item("A", ("one", "two")),
        Item("B", ("three",)),
    ]


def test_batched_prompts_get_what_each_would_get_alone(tiny):
    strategies = (
        Strategy("beam", width=3, model=str(tiny("t5"))),
        Strategy("sample", top_p=0.9, model=str(tiny("gpt2"))),
    )
    texts = [*SENTENCES[:3], "Hi", " ".join(SENTENCES[:9])]
    request = WriteRequest(
        PromptSet("p", list(map(Item, texts))), GenerateRequest("", "say: ", strategies, 6, seed=7)
    )
    events = list(request.run())
    written = events[-1].comparison
    for index, text in enumerate(texts):
        alone = last(GenerateRequest("", f"say: {text}", strategies, 6, seed=7 + index).run(), Generated)
        assert [own[index] for own in written.outputs.values()] == [each.text for each in alone.columns]
    assert "Prompt 5: The prompt has" in notices(events)
