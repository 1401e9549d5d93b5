"""A corpus of any size as a stream of paragraphs: the user's files and folders, or Python's manual."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from core.data.corpora.corpus import MANUAL, manual_topics
from core.data.corpora.line_stream import LineStream
from core.data.corpora.paragraphs import DIVISIONS, Layout, Paragraph, detect_layout, sentences_of
from core.data.corpora.record_texts import RecordTexts, holds_records
from core.data.files.sources import DELIMITED_SUFFIXES, TEXT_SUFFIXES, files_within, suffix_of
from core.data.files.text import check_is_file
from core.data.options import Encoding
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job, Notice, Progress, Steps
from core.jobs.options import HasOptions, Option
from core.jobs.requests import request_for
from core.jobs.wording import counted, listed

_HEAD = 200_000  # characters that decide a file's layout
_BATCH = 200_000  # characters between two reports of progress


@dataclass(frozen=True)
class Source(HasOptions):
    """With no paths, the English text that comes with Python."""

    paths: Annotated[
        tuple[Path, ...],
        Option(
            "Files or folders. By default, Python's reference manual.",
            role="data",
            name="corpus",
            shares_flag=True,
        ),
    ] = ()
    division: Annotated[str, Option("What begins a document.", choices=DIVISIONS, name="documents")] = "auto"
    encoding: Encoding = None

    @property
    def title(self) -> str:
        return listed((path.absolute().name for path in self.paths), most=2) or MANUAL


@dataclass(frozen=True)
class Survey(Event):
    title: str
    sha256: str  # of the text as it was read
    sizes: Sequence[int]  # of the documents, in characters
    layout: str
    opening: Sequence[Paragraph] = field(repr=False)

    @property
    def characters(self) -> int:
        return sum(self.sizes)

    def sentences(self) -> list[tuple[int, str]]:
        """The first sentences of the corpus, each with its document's number."""
        rows, document = list[tuple[int, str]](), 0
        for text, opens in self.opening:
            document += opens
            rows += [(document, sentence) for sentence in sentences_of(text)]
        return rows


class Documents:
    def __init__(self, title: str, files: Sequence[tuple[LineStream | RecordTexts, Layout]]) -> None:
        self.title, self._files = title, files
        self._done, self._total = 0, sum(stream.path.stat().st_size for stream, _ in files)

    def progress(self, verb: str) -> Progress:
        return Progress(f"{verb} {self.title}", self._done, self._total, in_bytes=True)

    def batches(self) -> Iterator[list[Paragraph]]:
        batch, size = [], 0
        for paragraph in self._paragraphs() if self._files else _manual():
            batch.append(paragraph)
            size += len(paragraph.text)
            if size > _BATCH:
                yield batch
                batch, size = [], 0
        yield batch

    def _paragraphs(self) -> Iterator[Paragraph]:
        before = 0
        for stream, layout in self._files:
            for paragraph in layout.paragraphs(stream):
                self._done = before + stream.bytes_read
                yield paragraph
            before += stream.bytes_read

    def survey(self) -> Steps[Survey]:
        digest, sizes, opening = hashlib.sha256(), array("q"), list[Paragraph]()
        for number, batch in enumerate(self.batches()):
            yield self.progress("Reading")
            opening += batch * (number < 2)
            for text, opens in batch:
                digest.update(b"\n" * (1 + opens) + text.encode())
                if opens:
                    sizes.append(0)
                sizes[-1] += len(text)
        if not sizes:
            raise ClozelabError(f"There are no words in {self.title}.")
        layouts = Counter(layout.describe() for _, layout in self._files)
        said = [f"In {counted(count, 'file')}, {text}." for text, count in layouts.most_common(3)]
        if len(layouts) <= 1:
            text = next(iter(layouts), "each topic is a document")
            said = [f"{text[0].upper()}{text[1:]}."]
        encodings = listed(dict.fromkeys(stream.encoding for stream, _ in self._files if stream.encoding))
        said += [f"Read as {encodings}."] * bool(encodings)
        return Survey(self.title, digest.hexdigest(), sizes, " ".join(said), opening)


def _manual() -> Iterator[Paragraph]:
    # Its topics quote each other at length, which would put validation text into training.
    seen = set()
    for topic in sorted(manual_topics(), key=len):
        opens = True
        for text, _ in Layout("file", wrapped=True).paragraphs(topic.splitlines(keepends=True)):
            if text not in seen:
                yield Paragraph(text, opens)
                seen.add(text)
                opens = False


def _files_of(source: Source) -> Steps[list[Path]]:
    files = []
    for path in source.paths:
        if not path.is_dir():
            check_is_file(path)
            files.append(path)
            if suffix_of(path) in DELIMITED_SUFFIXES:
                yield Notice(f"{path.name} is read as plain text, with its separators and all its columns.")
            continue
        inside = files_within(path)
        others = [each.name for each in inside if suffix_of(each) not in TEXT_SUFFIXES]
        if len(others) == len(inside):
            raise ClozelabError(f"The folder {path} has no text files ({', '.join(TEXT_SUFFIXES[1:])}).")
        if others:
            yield Notice(
                f"Only text files are read from {path.absolute().name}. Left out: {listed(others, 3)}."
            )
        files += [each for each in inside if suffix_of(each) in TEXT_SUFFIXES]
    return list(dict.fromkeys(path.absolute() for path in files))


def open_documents(source: Source) -> Steps[Documents]:
    paths, files = (yield from _files_of(source)), list[tuple[LineStream | RecordTexts, Layout]]()
    for done, path in enumerate(paths):
        yield Progress(f"Opening {source.title}", done, len(paths))
        if holds_records(path):
            records = yield from RecordTexts.open(path, source.encoding)
            files.append((records, Layout("line", column=records.column)))
            continue
        stream, head, size = (yield from LineStream.open(path, source.encoding)), [], 0
        for line in stream:
            head.append(line)
            size += len(line)
            if size > _HEAD:
                break
        short = len(paths) > 1 and size < _HEAD / 2
        files.append((stream, detect_layout(head, source.division, one_of_many=short)))
    return Documents(source.title, files)


def survey_corpus(source: Source) -> Job:
    documents = yield from open_documents(source)
    yield (yield from documents.survey())


SurveyCorpusRequest = request_for(survey_corpus)
