"""XLSX, XLS and ODS."""

import io
import zipfile
from collections.abc import Collection
from pathlib import Path

from core.data.files import text
from core.data.files.cells import cell_of
from core.data.files.header import with_header
from core.data.files.table import Row, Table
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import listed

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def sheet_table(path: Path, data: bytes, known_names: Collection[str], header: bool | None) -> Steps[Table]:
    """The longest sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(b"PK"):
            packed = zipfile.ZipFile(io.BytesIO(data)).infolist()
            if sum(each.file_size for each in packed) > 4 * text.MAX_BYTES:  # most of it is markup
                raise text.too_large(path)
            if not {"[Content_Types].xml", "mimetype"} & {each.filename for each in packed}:
                raise ClozelabError(
                    f"{path.name} is a zip archive, not a spreadsheet. Unpack it, and open a file from it "
                    f"({listed((each.filename for each in packed), 3)})."
                )
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        filled = sorted(
            (name for name in sheets if sheets[name].height), key=lambda name: -sheets[name].height
        )
        grid = sheets[filled[0]].to_python(skip_empty_area=False) if filled else []
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ClozelabError(
            f"{path.name} is not a spreadsheet that can be read ({error}). Save it as CSV."
        ) from error
    if len(filled) > 1:
        yield Notice(
            f"{path.name}: the longest sheet, “{filled[0]}”, was read, and not {listed(filled[1:])}."
        )
    rows = [Row(number, list(map(cell_of, cells))) for number, cells in enumerate(grid, 1)]
    rows = [row for row in rows if any(row.cells)]
    used = [index for index in range(len(grid[0]) if grid else 0) if any(row.cells[index] for row in rows)]
    rows = [Row(row.line, [row.cells[index] for index in used]) for row in rows]
    return (
        yield from with_header(
            Table(path, (), rows, "spreadsheet", unit="row"), len(used), known_names, header
        )
    )
