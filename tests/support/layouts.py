"""The same examples, written as each tool writes them."""

import csv
import io
import json

import openpyxl
import pyarrow
from pyarrow import parquet


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def delimited(records, separator=",", *, header=True):
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(records[0]), delimiter=separator)
    writer.writerows([{name: name for name in records[0]}] * header + records)
    return buffer.getvalue()


def workbook(rows):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
        cell.data_type = "s"
    book.save(buffer)
    return buffer.getvalue()


def as_parquet(records, features=None):
    table, buffer = pyarrow.Table.from_pylist(records), io.BytesIO()
    described = json.dumps({"info": {"features": features or {}}})
    parquet.write_table(table.replace_schema_metadata({"huggingface": described}), buffer)
    return buffer.getvalue()


def choice(*labels, control="sentiment"):
    return {"from_name": control, "to_name": "text", "type": "choices", "value": {"choices": list(labels)}}


def region(start, end, label, text):
    value = {"start": start, "end": end, "text": text, "labels": [label]}
    return {"from_name": "label", "to_name": "text", "type": "labels", "value": value}


def annotation(*results, **facts):
    return {
        "id": 7,
        "completed_by": 1,
        "result": list(results),
        "was_cancelled": False,
        "lead_time": 2.5,
    } | facts


def studio_task(data, *annotations):
    """As Label Studio's JSON export has it."""
    return {
        "id": 1,
        "annotations": list(annotations),
        "file_upload": "c0ffee-texts.csv",
        "predictions": [],
        "data": data if isinstance(data, dict) else {"text": data},
        "meta": {},
        "created_at": "2024-03-09T21:52:49.513742Z",
        "total_annotations": len(annotations),
        "project": 3,
        "updated_by": 1,
    }


def studio_row(number, fields):
    """As its JSON-MIN and CSV exports have it."""
    stamps = dict.fromkeys(("created_at", "updated_at"), "2024-03-09T22:16:08.728353Z")
    return fields | {
        "id": number,
        "annotator": 1 + number % 2,
        "annotation_id": 90 + number,
        **stamps,
        "lead_time": 4.2,
    }


# Each gives a file's name and contents for records with the same fields.
TABLES = {
    "csv": lambda records: ("a.csv", delimited(records)),
    "semicolons": lambda records: ("a.csv", delimited(records, ";").encode("utf-8-sig")),
    "tsv": lambda records: ("a.tsv", delimited(records, "\t").encode("utf-16")),
    "json": lambda records: ("a.json", json.dumps(records, indent=1)),
    "jsonl": lambda records: ("a.jsonl", jsonl(*records)),
    "wrapped": lambda records: ("a.json", json.dumps({"version": 2, "rows": records})),
    "columns": lambda records: (
        "a.json",
        json.dumps({name: [each[name] for each in records] for name in records[0]}),
    ),
    "by id": lambda records: ("a.json", json.dumps({f"r{n}": each for n, each in enumerate(records)})),
    "parquet": lambda records: ("a.parquet", as_parquet(records)),
    "xlsx": lambda records: (
        "a.xlsx",
        workbook(
            [list(records[0])]
            + [
                [str(cell) if isinstance(cell, list | dict) else cell for cell in each.values()]
                for each in records
            ]
        ),
    ),
}
