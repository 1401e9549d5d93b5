"""The Decoding page's examples, and its menus of columns."""

from functools import partial

from PySide6.QtWidgets import QPushButton

from app.pages.decoding.board import Board
from app.pages.decoding.options import about, main_setting
from app.widgets.controls import as_tooltip, menu_button
from core.decoding.strategies import DEFAULT_STRATEGIES, FILTERS, OPTIONS, OWN, Strategy

STORY = "The old lighthouse keeper opened the door and saw"
TRANSLATION = "translate English to German: The old lighthouse keeper opened the door and saw a ship."
ARTICLE = (
    "The lighthouse on Gannet Point went dark on Monday after 140 years, as the harbour board switched to "
    "satellite beacons. Its last keeper, Ines Marlow, 67, had tended the lamp since 1994. Fishermen objected "
    "that small boats still steer by it, and handed in a petition with 2,300 names. The board said that the "
    "lamp cost 90,000 pounds a year to run. The tower will open as a museum next spring, and Ms Marlow has "
    "agreed to stay on as its guide."
)
EXAMPLES = {
    "A story": STORY,
    "A news report": "Scientists announced on Monday that",
    "A fact": "The three largest cities in Europe are",
    "A translation (for T5)": TRANSLATION,
    "An article to summarise (for BART)": ARTICLE,
    "An instruction (for FLAN-T5 or SmolLM2)": "Write a sentence about a dog that is afraid of the sea.",
}
_BERT = "bert-base-uncased"
_ENCODER_BESIDE_DECODER = (
    (Strategy(), None),
    (Strategy("sample", top_k=40), None),
    (Strategy(model=_BERT, masks=1), "masks"),
    (Strategy(model=_BERT, masks=3), "masks"),
    (Strategy("sample", top_k=40, model=_BERT), None),
)
_MORE = {
    "Typical sampling": Strategy("sample", typical=0.9),
    "Epsilon sampling": Strategy("sample", epsilon=3e-4),
    "Eta sampling": Strategy("sample", eta=3e-4),
    "Contrastive search": Strategy("contrastive"),
    "Diverse beam search": Strategy("beam", groups=2),
    "Constrained beam search": Strategy("beam", require=("red wine",)),
    "Minimum Bayes risk": Strategy("mbr", epsilon=0.02),
    "Speculative decoding": Strategy("sample", top_p=0.9, draft="distilgpt2"),
}
_NEWER = (
    "Typical sampling",
    "Contrastive search",
    "Diverse beam search",
    "Constrained beam search",
    "Minimum Bayes risk",
)


def columns_menu(board: Board) -> QPushButton:
    button = menu_button(
        "Columns",
        [
            ("Add greedy", partial(board.add, Strategy())),
            ("Add a beam search", partial(board.add, Strategy("beam"))),
            ("Add a sampler", partial(board.add, Strategy("sample"))),
            ("Add a min-p sampler", partial(board.add, Strategy("sample", min_p=0.1))),
            ("Add the model's own settings", partial(board.add, OWN)),
        ],
    )
    menu = button.menu()
    more = menu.addMenu("Add another")
    more.setToolTipsVisible(True)
    for caption, strategy in _MORE.items():
        main = main_setting(strategy)
        tip = OPTIONS[main].tip if main in FILTERS and not strategy.draft else about(strategy)
        more.addAction(caption, partial(board.add, strategy)).setToolTip(as_tooltip(tip))
    menu.addSeparator()
    menu.addAction(
        "The usual five", partial(board.replace_all, [(each, None) for each in DEFAULT_STRATEGIES])
    )
    menu.addAction("Five newer ones", partial(board.replace_all, [(_MORE[name], None) for name in _NEWER]))
    menu.addAction("BERT beside this model", partial(board.replace_all, _ENCODER_BESIDE_DECODER))
    menu.addSeparator()
    menu.addAction("Undo the last change of columns", board.undo)
    return button


def sweep_menu(board: Board) -> QPushButton:
    items = [
        (
            f"{setting.caption}: {', '.join(f'{value:g}' for value in setting.sweep)}",
            partial(board.sweep, name),
        )
        for name, setting in OPTIONS.items()
        if setting.sweep
    ]
    return menu_button(
        "Sweep", items, "Replace the columns with copies of the chosen one that differ in one setting."
    )
