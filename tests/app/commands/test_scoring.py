import pytest
import sacrebleu

from app.launch import main
from tests.support.tiny_models import SENTENCES


@pytest.fixture
def files(tmp_path):
    texts = {
        "a": SENTENCES[:12],
        "b": [each[:15] for each in SENTENCES[:12]],
        "r": SENTENCES[12:24],
        "s": SENTENCES[:12],
    }
    for name, lines in texts.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return [tmp_path / name for name in texts], texts


def test_score_gives_the_overlap_metrics_and_others_when_asked(command, files, tiny):
    (first, second, *references), texts = files
    result = command("score", "--outputs", second, "--references", *references)
    assert list(result["metrics"]) == ["bleu", "chrf", "rouge1", "rouge2", "rougeL"]
    assert result["metrics"]["bleu"] == pytest.approx(
        sacrebleu.corpus_bleu(texts["b"], [texts["r"], texts["s"]]).score
    )
    assert "nrefs:2" in result["signatures"]["bleu"]
    result = command(
        "score",
        "--outputs",
        first,
        second,
        "--references",
        references[1],
        "--metric",
        "Self-BLEU",
        "--bertscore-model",
        tiny("bert"),
    )
    assert list(result["metrics"])[5:] == ["self_bleu", "bertscore"]
    assert result["metrics"]["bertscore"] == pytest.approx(1)
    (test,) = command("score", "--outputs", second, first, "--references", references[1])["tests"]
    assert (test["first"], test["win_rate"], test["p"] < 0.01) == ("a", 1, True)


def test_bad_input_is_one_message(files, tmp_path, capsys):
    (first, *_), short = files[0], tmp_path / "short.csv"
    short.write_text("input,who,mark\nI,Ann,1\n")
    for words, cause in (
        (("score", "--outputs", first, "--references", short), "short.csv has 2 lines and a has 12"),
        (("score", "--outputs", first), "no references"),
        (("score", "--outputs", first, "--metric", "meteor"), "no metric “meteor”"),
        (("agreement", "--ratings", short, "--criterion", "mark"), "Give --rater-column"),
        (("agreement", "--ratings", short, "--criterion", "grade"), "no column “grade”"),
    ):
        assert main(list(map(str, words))) == 2
        assert cause in capsys.readouterr().err


def test_agreement_with_named_columns_on_paper(command, tmp_path):
    (tmp_path / "t.tsv").write_text("essay\twho\tmark\n1\tAnn\t1\n1\tBo\t2\n2\tAnn\t5\n2\tBo\t5\n3\tAnn\t3\n")
    result = command(
        "agreement",
        "--ratings",
        tmp_path / "t.tsv",
        "--criterion",
        "mark",
        "--rater-column",
        "who",
        "--item-column",
        "essay",
    )
    # Within items the squared differences average 0.5; among all of 1, 2, 5 and 5 they average 8.5.
    assert (result["items"], result["raters"], result["alpha"]["interval"]) == (
        3,
        2,
        pytest.approx(1 - 0.5 / 8.5),
    )
    assert "Too little data" in result["notices"][0]


@pytest.mark.public_data
@pytest.mark.parametrize("items", [(), ("--item-column", "input", "--item-column", "system")])
def test_agreement_on_rankme(command, datasets, items):
    result = command(
        "agreement", "--ratings", datasets / "rankme/ratings.csv", "--criterion", "informativeness", *items
    )
    assert (result["items"], result["raters"]) == (300, 19)
    assert result["alpha"] == pytest.approx({"ordinal": 0.5988, "interval": 0.5285}, abs=5e-5)
    assert result["spearman"]["chrf"] == pytest.approx(0.458, abs=5e-4)
