"""The menu that takes sheets and ratings out of a study, and brings them in."""

from collections.abc import Callable

from PySide6.QtWidgets import QPushButton

from app.pages.evaluate.state import EvaluationState
from app.widgets.controls import confirm, menu_button
from app.widgets.forms.file_dialogs import ask_for_files, ask_where_to_save
from core.evaluation.comparison import Criterion
from core.evaluation.exports import WriteRatingsRequest
from core.evaluation.ratings.opening import ImportTablesRequest
from core.evaluation.ratings.sheets import WriteSheetRequest
from core.jobs.wording import counted


def files_menu(state: EvaluationState, selection: Callable[[], tuple[Criterion, str, bool]]) -> QPushButton:
    """`selection` gives the criterion, the rater, and whether references are shown."""
    page = state.page

    def export_sheet() -> None:
        criterion, _, references = selection()
        if state.opened and (path := ask_where_to_save(page, "Blind sheet", "rating sheet.csv")):
            state.export(WriteSheetRequest(state.opened, criterion, path, references=references))

    def bring_in() -> None:
        if paths := ask_for_files(page, "Filled sheets, or any table of ratings"):
            state.files.start(ImportTablesRequest(paths, state.opened, state.encoding))

    def export_ratings() -> None:
        if state.opened and (path := ask_where_to_save(page, "Ratings", "ratings.csv")):
            state.export(WriteRatingsRequest(state.opened.comparison, selection()[0], state.ratings, path))

    def remove() -> None:
        criterion, rater, _ = selection()
        count = sum((each.criterion, each.rater) == (criterion.name, rater) for each in state.ratings)
        confirm(
            page,
            f"Remove the {counted(count, 'rating')} that {rater} gave for “{criterion.name}”? This cannot "
            "be undone.",
            "Remove",
            lambda: state.change(lambda study: study.remove_ratings(criterion.name, rater)),
        )

    return menu_button(
        "Sheets",
        [
            ("Export a blind sheet of this criterion…", export_sheet),
            ("Import sheets or a table of ratings…", bring_in),
            ("Export this criterion's ratings, with the systems' names…", export_ratings),
            ("Remove this rater's ratings…", remove),
        ],
        "Let a class rate in a spreadsheet, and bring their ratings in.",
    )
