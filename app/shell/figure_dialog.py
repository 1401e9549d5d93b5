"""Saves the whole view as one figure, with a preview."""

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QPixmap, QResizeEvent
from PySide6.QtWidgets import QDialog, QLabel, QListWidget, QListWidgetItem, QSizePolicy, QWidget

from app.shell.captions import caption_of
from app.shell.pages import PageStack
from app.widgets.controls import IdChoice, button, column, described, label, row
from app.widgets.export.figures import FORMATS, Picture, as_image, figures_in, frames_in, save_picture
from app.widgets.export.whole_view import PAPERS, compose
from app.widgets.forms.file_dialogs import ask_where_to_save
from app.widgets.forms.parts import form
from app.widgets.notice_bar import NoticeBar
from app.widgets.table_view import TableView
from app.widgets.text.text_box import TextBox
from app.widgets.theme import theme
from core.jobs.errors import ClozelabError
from core.lanes import Failure

_LEAST_READABLE = 6  # points


class FigureDialog(QDialog):
    saved = Signal(str)

    def __init__(self, pages: PageStack, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Save the view as a figure")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._frames, self._name = frames_in(pages.current), pages.current_id
        self.paper = IdChoice(
            "Size", {key: each.title for key, each in PAPERS.items()}, "What it is made for."
        )
        self.kind = IdChoice(
            "Format", {each: each[1:].upper() for each in FORMATS}, "SVG and PDF stay sharp."
        )
        self.parts = described(QListWidget(), "Parts", "Untick what the figure should leave out.")
        for frame in self._frames:
            views = [*figures_in(frame), *frame.findChildren(TableView), frame]
            item = QListWidgetItem(views[0].accessibleName() or "The finding", self.parts)
            item.setCheckState(Qt.CheckState.Checked)
        self.caption = TextBox("Caption", "No caption", lines=6, max_lines=6)
        self.caption.setPlainText(caption_of(pages))
        self.preview, self.advice, self.notices = QLabel(), label(role="small", wrap=True), NoticeBar()
        self.preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.preview.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.preview.setAccessibleName("Preview")
        self.save_button = button("Save…", self._save, role="primary")
        side = column(
            form(self.paper, self.kind),
            self.parts,
            self.caption,
            self.advice,
            self.notices,
            row(None, button("Cancel", self.reject), self.save_button),
            stretch=self.parts,
        )
        layout = row(self.preview, side, spacing=12)
        layout.setStretch(0, 2)
        layout.setStretch(1, 1)
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.resize(parent.size().boundedTo(QSize(theme().px(1100), theme().px(580))))
        # Not at once: drawing a widget delivers waiting resize events, and so would call itself.
        self._soon = QTimer(self, singleShot=True, interval=60)
        self._soon.timeout.connect(self._show)
        self._engine, self._again = pages.current.context.engine, QTimer(self, singleShot=True, interval=1000)
        self._again.timeout.connect(self._show)
        for signal in (self.paper.currentIndexChanged, self.parts.itemChanged, self.caption.edited):
            signal.connect(lambda: self._soon.start())

    def picture(self) -> tuple[Picture, float]:
        ticked = (
            self.parts.item(index).checkState() == Qt.CheckState.Checked
            for index in range(self.parts.count())
        )
        frames = [
            frame
            for frame, is_ticked in zip(self._frames, ticked, strict=True)
            if is_ticked and frame.isVisible()
        ]
        self.save_button.setEnabled(bool(frames))
        return compose(frames, self.caption.text().strip(), PAPERS[self.paper.currentData()])

    def _show(self) -> None:
        if self._engine.busy_slots():  # the view is still changing
            self._again.start()
        picture, points = self.picture()
        ratio = self.devicePixelRatioF()
        shown = QPixmap.fromImage(as_image(picture)).scaled(
            self.preview.size() * ratio,
            Qt.AspectRatioMode.KeepAspectRatio,
            Qt.TransformationMode.SmoothTransformation,
        )
        shown.setDevicePixelRatio(ratio)
        self.preview.setPixmap(shown)
        small = " That is hard to read: leave out the widest part, or choose a wider size." * (
            points < _LEAST_READABLE
        )
        self.advice.setText(f"Small type is {points:.1f} points.{small}")

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._soon.start()

    def _save(self) -> None:
        suffix = self.kind.currentData()
        if path := ask_where_to_save(
            self, "Save the figure", self._name + suffix, f"{suffix[1:].upper()} (*{suffix})"
        ):
            self.notices.clear(self)
            try:
                save_picture(self.picture()[0], path)
            except (ClozelabError, OSError) as error:
                self.notices.add(self, Failure.of(error))
                return
            self.saved.emit(str(path))
            self.accept()
