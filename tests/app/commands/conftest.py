import json

import pytest

from app.launch import main


@pytest.fixture
def command(capsys):
    def run(*words):
        capsys.readouterr()
        assert main([*map(str, words), "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
        assert all(isinstance(notice, str) for notice in result["notices"])
        return result

    return run
