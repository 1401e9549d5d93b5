"""Scripts that were written for the release must go on working."""

import json
from pathlib import Path

import pytest

from tests.support.public_interface import command_flags, printed_keys

RELEASED = json.loads((Path(__file__).parents[2] / "fixtures/released/commands.json").read_bytes())


@pytest.mark.parametrize("name", RELEASED["flags"])
def test_every_released_flag_keeps_its_default_and_its_choices(name):
    flags, released = command_flags()[name], RELEASED["flags"][name]
    assert released.keys() <= flags.keys()
    assert {flag for flag in flags if flags[flag]["required"]} <= {
        flag for flag in released if released[flag]["required"]
    }
    for flag, old in released.items():
        new = flags[flag]
        assert (new["default"], new["values"]) == (old["default"], old["values"]), flag
        if new["choices"]:
            assert old["choices"], flag
            assert set(old["choices"]) <= set(new["choices"]), flag


def test_every_released_json_key_is_printed(tmp_path, tiny):
    printed = printed_keys(tmp_path, tiny)
    missing = {case: set(keys) - set(printed[case]) for case, keys in RELEASED["keys"].items()}
    assert {case: keys for case, keys in missing.items() if keys} == {}
    assert {case.split()[0] for case in printed} >= RELEASED["flags"].keys()
