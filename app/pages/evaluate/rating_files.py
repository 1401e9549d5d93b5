"""The menu that takes sheets and ratings out of a study, and brings them in."""

from collections.abc import Callable

from PySide6.QtWidgets import QPushButton

from app.pages.evaluate.desk import Desk
from app.widgets.controls import confirm, menu_button
from app.widgets.forms.file_dialogs import ask_for_files, ask_where_to_save
from core.evaluation.comparison import Criterion
from core.evaluation.exports import write_ratings
from core.evaluation.ratings.opening import import_tables
from core.evaluation.ratings.sheets import write_sheet
from core.jobs.wording import counted


def files_menu(desk: Desk, selection: Callable[[], tuple[Criterion, str, bool]]) -> QPushButton:
    """`selection` gives the criterion, the rater, and whether references are shown."""
    page = desk.page

    def export_sheet() -> None:
        criterion, _, references = selection()
        if desk.opened and (path := ask_where_to_save(page, "Blind sheet", "rating sheet.csv")):
            desk.export(write_sheet(desk.opened, criterion, path, references=references))

    def bring_in() -> None:
        if paths := ask_for_files(page, "Filled sheets, or any table of ratings"):
            desk.files.start(import_tables(paths, desk.opened, desk.encoding))

    def export_ratings() -> None:
        if desk.opened and (path := ask_where_to_save(page, "Ratings", "ratings.csv")):
            desk.export(write_ratings(desk.opened.comparison, selection()[0], desk.ratings, path))

    def remove() -> None:
        criterion, rater, _ = selection()
        count = sum((each.criterion, each.rater) == (criterion.name, rater) for each in desk.ratings)
        confirm(
            page,
            f"Remove the {counted(count, 'rating')} that {rater} gave for “{criterion.name}”? This cannot "
            "be undone.",
            "Remove",
            lambda: desk.change(lambda study: study.remove_ratings(criterion.name, rater)),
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
