"""Scripts that were written for the release must go on working."""

import json
from pathlib import Path

import pytest

from tests.support.every_command import every_command
from tests.support.public_interface import command_flags, keys_of, library_signatures, printed_keys

FIXTURES = Path(__file__).parents[2] / "fixtures"
RELEASED = json.loads((FIXTURES / "released/commands.json").read_bytes())
FLAGS, KEYS, LIBRARY = (
    json.loads((FIXTURES / f"released-2/{name}.json").read_bytes()) for name in ("flags", "keys", "library")
)


@pytest.mark.parametrize(("name", "released"), [*RELEASED["flags"].items(), *FLAGS.items()])
def test_every_released_flag_keeps_its_default_and_its_choices(name, released):
    flags = command_flags()[name]
    assert released.keys() <= flags.keys()
    assert {flag for flag in flags if flags[flag]["required"]} <= {
        flag for flag in released if released[flag]["required"]
    }
    for flag, old in released.items():
        new = flags[flag]
        assert new["default"] == old["default"] or old["required"], flag  # a script had to give that one
        # The one file at the end may now be several.
        assert new["values"] == old["values"] or (flag, old["values"], new["values"]) == ("#1", None, "+"), (
            flag
        )
        if new["choices"]:
            assert old["choices"], flag
            assert set(old["choices"]) <= set(new["choices"]), flag


def test_every_released_json_key_is_printed(tmp_path, tiny):
    printed = printed_keys(tmp_path, tiny)
    missing = {case: set(keys) - set(printed[case]) for case, keys in RELEASED["keys"].items()}
    assert {case: keys for case, keys in missing.items() if keys} == {}
    assert {case.split()[0] for case in printed} >= RELEASED["flags"].keys()


def test_every_key_of_the_second_release_is_printed(hub, tiny, tmp_path, monkeypatch):
    every_command(tmp_path / "work", hub, tiny)
    monkeypatch.chdir(tmp_path / "work")
    for line, keys in KEYS.items():
        assert set(keys) <= set(keys_of(line.split())), line


def test_every_released_name_of_the_library_keeps_its_parameters_and_its_result():
    now = library_signatures()
    assert LIBRARY.keys() <= now.keys()
    for name, old in ((name, old) for name, old in LIBRARY.items() if old):
        new = now[name]
        assert new["positional"][: len(old["positional"])] == old["positional"], name
        assert old["defaults"].keys() <= new["defaults"].keys(), name
        assert {each for each in old["defaults"].items() if each[1] != "required"} <= new[
            "defaults"
        ].items(), name
        assert "required" not in dict(new["defaults"].items() - old["defaults"].items()).values(), name
        assert set(old["options"]) <= new["defaults"].keys(), name
        assert set(old["result"]) <= set(new["result"]), name
