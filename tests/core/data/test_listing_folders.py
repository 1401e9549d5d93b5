import os
import shutil

from core.data.files.sources import files_within


def test_a_folder_that_goes_while_the_files_are_listed_is_passed_over(tmp_path, monkeypatch):
    for name in ("kept/a.txt", "going/b.txt", ".hidden/c.txt", ".d.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    scandir = os.scandir

    def after_removing(path):
        if str(path) == str(tmp_path / "going"):
            monkeypatch.undo()
            shutil.rmtree(path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", after_removing)
    assert files_within(tmp_path) == [tmp_path / "kept/a.txt"]
