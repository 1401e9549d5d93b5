import tempfile
from pathlib import Path

import pytest

from core.data.options import ReadOptions
from core.data.reading import FORMS, read_examples
from tests.support.jobs import finish, notices


@pytest.fixture(scope="session")
def open_data(tmp_path_factory):
    """Reads a file's contents, or a folder's as {path: text}. Gives the data and its notices."""
    root = tmp_path_factory.mktemp("data")

    def open_data(content, form="classes", name="data", *, labelled=True, **options):
        path = Path(tempfile.mkdtemp(dir=root)) / name
        files = (
            {path / inner: text for inner, text in content.items()}
            if isinstance(content, dict)
            else {path: content}
        )
        for file, text in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text if isinstance(text, bytes) else text.encode())
        events, data = finish(read_examples(path, ReadOptions(**options), FORMS[form], labelled=labelled))
        return data, notices(events)

    return open_data
