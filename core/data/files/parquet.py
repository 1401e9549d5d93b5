"""Parquet, with the names that the Hub keeps for numbered classes."""

import io
import json
from pathlib import Path
from typing import Any

from core.data.files import text
from core.data.files.records import record_rows
from core.data.files.table import Table, check_size
from core.jobs.errors import ClozelabError

SIGNATURE = b"PAR1"


def parquet_table(path: Path, data: bytes) -> Table:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > text.MAX_BYTES:
            raise text.too_large(path)
        check_size(path, file.metadata.num_rows, file.metadata.num_columns)
        held = file.read(use_threads=False)
        # pandas saves times in nanoseconds, which Python's own times cannot hold.
        fields = [
            each.with_type(pyarrow.string()) if getattr(each.type, "unit", "") == "ns" else each
            for each in held.schema
        ]
        records = held.cast(pyarrow.schema(fields)).to_pylist()
        described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise ClozelabError(f"{path.name} is a damaged Parquet file ({error}).") from error
    for name, classes in _class_names(described).items():
        for record in records if name in file.schema_arrow.names else ():
            value = record[name]
            record[name] = [*map(classes.get, value)] if isinstance(value, list) else classes.get(value)
    return Table(path, *record_rows(path, list(enumerate(records, 1))), "Parquet", unit="row")


def _class_names(described: Any) -> dict[str, dict[int, str]]:
    """By column. The number -1, which means no label, has no name."""
    features = described.get("info", {}).get("features", {})
    items = {name: each[0] if isinstance(each, list) and each else each for name, each in features.items()}
    inner = {name: each.get("feature", each) for name, each in items.items() if isinstance(each, dict)}
    return {name: dict(enumerate(each["names"])) for name, each in inner.items() if "names" in each}
