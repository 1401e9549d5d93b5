import gzip
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.corpora import line_stream
from core.data.corpora.documents import Source, Survey, open_documents, survey_corpus
from core.data.corpora.line_stream import LineStream
from core.data.examples import UNKNOWN
from core.data.files.text import read_text
from core.jobs.errors import ClozelabError
from tests.support.corpora import DOCUMENTS, write_corpus
from tests.support.jobs import last, notices, value_of
from tests.support.tiny_models import SENTENCES


def documents(*paths, division="auto"):
    found = []
    for batch in value_of(open_documents(Source(paths, division))).batches():
        for text, opens in batch:
            found[len(found) - (not opens) :] = [text if opens else f"{found[-1]} {text}"]
    return found


def survey(*paths):
    return last(survey_corpus(Source(paths)), Survey)


LAYOUTS = {
    "one a line": "\n".join(DOCUMENTS),
    "a sentence a line": "\n\n".join("\n".join(SENTENCES[n : n + 6]) for n in range(0, len(SENTENCES), 6)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_usual_layouts_give_the_same_documents(tmp_path, layout, encoding, newline):
    data = LAYOUTS[layout].replace("\n", newline).encode(encoding)
    (tmp_path / "a.txt").write_bytes(data)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(data))
    assert documents(tmp_path / "a.txt") == documents(tmp_path / "a.txt.gz") == DOCUMENTS


def test_a_hard_wrapped_book_is_joined_and_divided_at_its_chapters(tmp_path):
    chapters = [f"CHAPTER {number}\n\n{textwrap.fill(text, 60)}\n\n" for number, text in enumerate(DOCUMENTS)]
    book = "Header\n*** START OF THE PROJECT GUTENBERG EBOOK\n{}*** END OF THE PROJECT GUTENBERG\nLicence"
    path = write_corpus(tmp_path / "book.txt", [book.format("".join(chapters))])
    assert documents(path) == [f"CHAPTER {n} {text}" for n, text in enumerate(DOCUMENTS)]
    assert (1, SENTENCES[1]) in survey(path).sentences()
    assert "Gutenberg" in survey(path).layout


@pytest.mark.parametrize("headings", [("Chapter One", "CHAPTER TWENTY-TWO"), ("I.", "XIV."), ("# A", "# B")])
def test_chapters_begin_documents_and_lines_that_only_resemble_them_do_not(tmp_path, headings):
    body = "It is all told, as is well-\nknown to readers, in\nChapter 3. See\n\n```\n\n# a comment\n```"
    path = write_corpus(tmp_path / "book.txt", [f"{heading}\n\n{body}\n" for heading in headings])
    joined = "It is all told, as is well-known to readers, in Chapter 3. See ``` # a comment ```"
    assert documents(path) == [f"{heading} {joined}" for heading in headings]


def test_wrapped_chinese_gains_no_spaces(tmp_path):
    path = write_corpus(tmp_path / "a.txt", ["我们去公\n园里散\n步。\n"] * 2)
    assert documents(path) == ["我们去公园里散步。 我们去公园里散步。"]


@pytest.mark.parametrize("form", ["{}\n<|endoftext|>", '<doc id="1" title="A">\n{}\n</doc>'])
def test_separator_lines_divide_documents_and_are_left_out(tmp_path, form):
    texts = [form.format(text.replace(". ", ".\n\n", 1)) for text in DOCUMENTS]
    assert documents(write_corpus(tmp_path / "a.txt", texts)) == DOCUMENTS


def test_wikitext_titles_begin_documents_and_its_sections_do_not(tmp_path):
    path = write_corpus(
        tmp_path / "wiki.txt",
        [" \n = A = \n \n A <unk> co @-@ op . \n \n = = B = = \n \n Two . \n \n = C = \n \n 1 @,@ 000 . "],
    )
    assert documents(path) == [f"A A {UNKNOWN} co-op . B Two .", "C 1,000 ."]


def test_an_empty_line_after_every_sentence_is_one_document_unless_told_otherwise(tmp_path):
    path = write_corpus(tmp_path / "spaced.txt", [f"{each}\n" for each in SENTENCES])
    assert documents(path) == [" ".join(SENTENCES)]
    assert documents(path, division="blank") == SENTENCES


def test_a_folder_gives_a_document_for_each_text_file_and_names_the_rest(tmp_path):
    (tmp_path / "texts" / "inner").mkdir(parents=True)
    for name, text in (
        ("a.txt", DOCUMENTS[:2]),
        ("inner/b.md", DOCUMENTS[2:3]),
        ("c.png", "x"),
        ("empty.txt", ""),
    ):
        write_corpus(tmp_path / "texts" / name, text)
    assert documents(tmp_path / "texts") == [" ".join(DOCUMENTS[:2]), DOCUMENTS[2]]
    assert "c.png" in notices(list(survey_corpus(Source((tmp_path / "texts",)))))


def test_one_endless_line_loses_no_word(tmp_path):
    text = " ".join(f"w{number}" for number in range(120_000))
    assert documents(write_corpus(tmp_path / "line.txt", [text]), division="line") == [text]


@given(st.text("ab é\r\n😀", max_size=60), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_reading_in_parts_gives_the_text_that_reading_at_once_does(tmp_path_factory, text, encoding):
    path = tmp_path_factory.mktemp("parts") / "a.txt"
    path.write_bytes(text.encode(encoding))
    stream = value_of(LineStream.open(path))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(line_stream, "_PART", 5)
        assert "".join(stream).removesuffix("\n") == value_of(read_text(path)).content.removesuffix("\n")


def test_an_accent_far_into_a_windows_file_is_read(tmp_path):
    (tmp_path / "a.txt").write_bytes(("plain words\n" * 30_000 + "café au lait").encode("cp1252"))
    assert documents(tmp_path / "a.txt")[-1].endswith("café au lait")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n\n", "no words"),
        (b"%PDF-1.4", "PDF"),
        (gzip.compress(b"some words " * 1000)[:-20], "damaged gzip"),
        ("é words\n".encode() * 40_000 + b"\xff", "line 40001"),
    ],
    ids=range(4),
)
def test_what_cannot_be_read_says_why(tmp_path, data, cause):
    (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(ClozelabError, match=cause):
        survey(tmp_path / "a.txt")


def test_pythons_manual_repeats_no_paragraph():
    found = survey()
    assert len(found.sizes) > 50
    assert len({text for text, _ in found.opening}) == len(found.opening) > 1000


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("wikitext2/test.txt", 60),
        ("wikitext2/valid.txt", 60),
        ("books/11-0.txt", 13),
        ("tinyshakespeare/input.txt", 1),
    ],
)
def test_public_texts_have_their_documents(datasets, name, count):
    assert len(survey(datasets / name).sizes) == count
