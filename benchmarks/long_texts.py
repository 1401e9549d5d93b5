"""Scrolls and hovers over a 512-token text in each painted view.

The peer is Qt's own table of 512 × 512 numbers.
"""

from PySide6.QtWidgets import QAbstractScrollArea

from app.pages.inside.page import InsidePage
from app.pages.masking.page import MaskingPage
from app.pages.tokens.page import TokensPage
from app.widgets.table_view import TableView
from benchmarks.frames import hovering, scrolling
from core.models.sources.locating import locate
from core.probing.passage import Passage
from core.text.backend.loading import load_tokenizer
from resources import resource_path
from scripts.stage import rest, staged_window


def long_text() -> str:
    lines = resource_path("samples/topics.tsv").read_text(encoding="utf-8").splitlines()[1:]
    text = " ".join(line.partition("\t")[0] for line in lines)
    return text[: load_tokenizer(locate("bert-base-uncased")).encode(text)[509].end]


def main() -> None:
    with staged_window("bert-base-uncased", "BERT-tiny", "gpt2", "t5-small") as window:
        window.resize(1920, 1080)
        text, peer, row = long_text(), TableView("Peer"), ["42"] * 512
        peer.show_rows(row, 512, lambda _: row, wide=512)
        peer.resize(900, 800)
        peer.show()
        rest(window)
        base = scrolling(peer)
        peer.close()
        print(f"Qt's table, 900 × 800: {base:.1f} ms a frame")

        def measure(name: str, view: QAbstractScrollArea) -> None:
            rest(window)
            times = {"scroll": scrolling(view), "hover": hovering(view)}
            print(
                f"{name:28}",
                *(f"{how} {ms:5.1f} ms ({ms / base:.2f}×)" for how, ms in times.items()),
                sep="  ",
            )

        tokens, masking, inside = map(window.open_page, ("Tokens", "Masking", "Inside"))
        assert isinstance(tokens, TokensPage)
        assert isinstance(masking, MaskingPage)
        assert isinstance(inside, InsidePage)
        inside.text_panel.text.set_text(text)
        measure("Inside: matrix", inside.attention.weights.heat_map)
        measure("Inside: arcs", inside.attention.arcs)
        measure("Inside: grid of heads", inside.attention.grid)
        inside.tabs.open(inside.input)
        measure("Inside: input maps", inside.input.maps["token"])

        window.open_page("Tokens")
        tokens.editor.set_text(text)
        measure("Tokens: four tokenizers", tokens.side_by_side.panes[1].strip)

        window.open_page("Masking")
        masking.picker.choose("BERT-tiny")  # the same tokens, and a surprise map in seconds
        masking.editor.load(Passage(text))
        measure("Masking: tokens", masking.editor.strip)
        masking.tabs.open(masking.views["Surprise"])
        measure(
            "Masking: surprise map", masking.views["Surprise"].findChildren(type(masking.editor.strip))[0]
        )


if __name__ == "__main__":
    main()
