"""The ways to ship a trained model, side by side: in 32 and 8 bits, and as a distilled student."""

from collections.abc import Callable
from pathlib import Path

from app.pages.finetune.data_panel import ask_for_data
from app.pages.finetune.result import NO_MODEL
from app.widgets.controls import ElidedLabel, button, column, named, row
from app.widgets.forms.exporting import ask_for_export
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.table_view import TableView
from core.baselines.results import TASKS_WITH_BASELINES
from core.jobs.events import Event
from core.lanes import Lane
from core.models.config import Kind
from core.models.sources.catalogue import Need
from core.shipping.requests import SizesRequest
from core.shipping.results import Sizes
from core.training.distillation.settings import STUDENT
from core.training.finetuning.settings import Finetuning
from core.training.requests import DistillRequest


class ShrinkView(LiveView):
    shows, works_unseen = Sizes, True

    def __init__(
        self,
        page: Page,
        trained: ModelPicker,
        data: Callable[[], Finetuning],
        submit: Callable[[DistillRequest], None],
    ) -> None:
        """`data` gives the page's task and its test file."""
        self._trained, self._data, self._submit = trained, data, submit
        self.sizes = Sizes([], None, 0)
        self.student = ModelPicker(page.context, Need((Kind.ENCODER,)), STUDENT, widest=150)
        self.student.setAccessibleName("Student")
        self.distil_button = button(
            "Distil on unlabelled texts…",
            self._distil,
            "Train the student on this model's answers for a file of texts.",
        )
        self.export_button = button("Export the chosen row…", self._export, "Save it for ONNX Runtime.")
        self.table, self.about = TableView("Ways to ship", grows=False), ElidedLabel(role="small")
        foot = row(self.about, self.export_button, stretch=self.about)
        tools = row(named(self.student), self.distil_button, None)
        content = column(self.table, foot, stretch=self.table, spacing=4)
        super().__init__(page, content, tools, self.student.banner, lane=Lane.LONG)
        self._exporting = page.slot(Lane.LONG)
        self.student.changed.connect(self.refresh)

    def _test(self) -> tuple[Path, ...]:
        """A split of a file is known only to the run that it tested."""
        return () if self._data().test_split else self._data().test

    def request(self) -> SizesRequest | str:
        model, can_shrink = self._trained.model, self._data().task in TASKS_WITH_BASELINES
        self.distil_button.setEnabled(bool(model and can_shrink and self.student.model))
        if not can_shrink:
            return "This is for classes, labels and numbers. Under Use, other tasks export in 8 bits too."
        return SizesRequest(model, self._test()) if model else NO_MODEL

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Sizes)
        self.sizes, chosen = event, max(0, self.table.currentIndex().row())
        self.table.show_rows(
            event.headings, len(event.sizes), lambda at: event.cells(event.sizes[at]), wide=0
        )
        self.table.mark_row(min(chosen, len(event.sizes) - 1))
        self.about.setText(event.about)

    def _distil(self) -> None:
        teacher, student = self._trained.model, self.student.model
        if teacher and student and (texts := ask_for_data(self.page, "Unlabelled texts")):
            self._submit(DistillRequest(teacher, (texts,), student, self._test(), compute=self.page.compute))

    def _export(self) -> None:
        size = self.sizes.sizes[self.table.currentIndex().row()]
        if request := ask_for_export(self.page, size.model, "onnx", size.precision):
            self._exporting.start(request)
