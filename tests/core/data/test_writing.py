import math

from core.data.files.writing import write_table


def test_numbers_that_json_lacks_are_still_written_as_json(tmp_path):
    write_table(tmp_path / "t.jsonl", "abc", [(math.nan, -math.inf, 0.5)])
    assert (tmp_path / "t.jsonl").read_text(encoding="utf-8") == '{"a": null, "b": "-inf", "c": 0.5}\n'
