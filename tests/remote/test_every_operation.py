"""Each operation gives through `--host` what it gives here."""

import json
import re
import shutil

import pytest

from app.launch import main
from core.operations import OPERATIONS
from core.remote.entry import disconnect_all
from core.storage.paths import data_folder
from tests.support.every_command import ABOUT_COMPUTERS, every_command
from tests.support.ssh_server import wait_until

# Times, free memory, and the names of new runs, which have the time in them
_VARYING = {"seconds", "tokens_per_second", "milliseconds", "free_bytes", "created", "worked"}


def steady(value, number=float):
    if isinstance(value, dict):
        return {name: steady(each, number) for name, each in value.items() if name not in _VARYING}
    if isinstance(value, list):
        return [steady(each, number) for each in value]
    if isinstance(value, str):
        return re.sub(r"\d{8}-\d{6}-[\w-]+|[\d.]+ (m?s\b|.B free)", "…", value)
    return number(value) if isinstance(value, float) else value


def nearly(value):
    return steady(value, lambda each: pytest.approx(each, rel=1e-4, abs=1e-6))


def files_in(folder):
    found = {}
    for path in sorted(each for each in folder.rglob("*") if each.is_file() and each.suffix != ".lock"):
        is_weights = path.suffix in (".safetensors", ".onnx")
        content = path.stat().st_size if is_weights else path.read_bytes()
        if path.name in ("run.json", "metrics.jsonl"):
            content = [
                json.loads(each) for each in (content.splitlines() if "jsonl" in path.name else [content])
            ]
        found[str(path.relative_to(folder))] = steady(
            content.decode() if path.name == "README.md" else content
        )
    return found


def test_every_operation_gives_the_local_result_and_files(gpu, hub, tiny, tmp_path, monkeypatch, capsys):
    work, results = tmp_path / "it's my work", []
    for where in ([], ["--host", "gpu"]):
        commands = every_command(work, hub, tiny)
        monkeypatch.chdir(work)
        printed = []
        for words in commands:
            assert main([*words, "--json", *where]) == 0, (words, capsys.readouterr().err)
            printed.append(steady(json.loads(capsys.readouterr().out)))
        results.append((printed, files_in(work)))
        monkeypatch.chdir(tmp_path)
        shutil.rmtree(work)
        if not where:
            shutil.rmtree(data_folder())
    assert {words[0].replace("-", "_") for words in commands} == OPERATIONS.keys() - ABOUT_COMPUTERS
    for words, here, there in zip(commands, results[0][0], results[1][0], strict=True):
        assert there == nearly(here), words
    assert results[1][1] == nearly(results[0][1])

    assert gpu.line.connections == 1
    assert gpu.copy_of(work / "run/checkpoints").is_dir()
    assert not (data_folder() / "vectors.sqlite").exists()  # so no sentence model ran here
    disconnect_all()
    wait_until(lambda: not gpu.processes())
