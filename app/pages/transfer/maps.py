"""How the classes, and the domains or languages, lie before and after training."""

from collections.abc import Sequence

from PySide6.QtWidgets import QGridLayout

from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, choice, column, named, row, set_options
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.plot import Series
from app.widgets.plots.scatter_plot import Point, ScatterPlot
from app.widgets.pointer_hints import pointer_hint
from core.experiments.blueprint import blueprint_of
from core.experiments.findings import Findings
from core.experiments.plans.parts import ArmTest
from core.experiments.requests import MapRequest
from core.experiments.results import Mapped, Projection
from core.jobs.events import Event
from core.lanes import Lane

_HINT = "Test texts' vectors, along their two main directions. " + pointer_hint("Click a point to read it.")


class MapsView(LiveView):
    shows = Mapped
    works_unseen = True

    def __init__(self, page: Page) -> None:
        self._findings: Findings | None = None
        self._mapped: Mapped | None = None
        self._training = False
        self._places: dict[str, list[int]] = {}
        self.arm = choice("Arm", (), "Whose model to map: that of the first seed.")
        self.colouring = choice("Colour by", (), "The label of each text, or the set that it is from.")
        self.text = ElidedLabel(_HINT, "muted")
        self.plots = [ScatterPlot("first component", "second component", clickable=True) for _ in range(2)]
        self.captions, grid = [ElidedLabel(role="heading") for _ in self.plots], QGridLayout()
        self._notes = [ElidedLabel(role="small") for _ in self.plots]
        for place, (caption, note, plot) in enumerate(
            zip(self.captions, self._notes, self.plots, strict=True)
        ):
            grid.addWidget(Card(caption, note, plot, stretch=plot), 0, place)
            grid.setColumnStretch(place, 1)
            plot.clicked.connect(self._choose)
        super().__init__(
            page,
            column(grid, self.text, stretch=grid),
            row(named(self.arm), named(self.colouring), None),
            lane=Lane.LONG,
        )
        self.arm.activated.connect(self.refresh)
        self.colouring.activated.connect(self._draw)

    def show_findings(self, findings: Findings | None) -> None:
        self._findings = findings
        self.refresh()

    def set_training(self, training: bool) -> None:
        self._training = training
        self.refresh()

    def request(self) -> MapRequest | str:
        options = self._options()
        set_options(self.arm, list(options))
        if self._findings and self._findings.complete and not options:
            return "A map is of a fine-tuned model, and this experiment has none."
        if not options or self._findings is None:
            return "Once an arm is trained, this shows how its model sorts the test texts, before and after."
        checks = options[self.arm.currentText()]
        wanted = MapRequest(
            self._findings.design, checks[0].stage, tuple(each.data for each in checks), self.page.compute
        )
        # It would wait behind the training, and seem to hang.
        waits = self._training and wanted != self.asked
        return "The map is drawn once the training ends or is paused." if waits else wanted

    def _options(self) -> dict[str, list[ArmTest]]:
        """Sets of the same task share a map."""
        options, found = dict[str, list[ArmTest]](), self._findings
        blueprint = blueprint_of(found.design) if found else None
        for check in blueprint.checks if blueprint else ():
            assert found
            assert blueprint
            if check.stage and not check.measure and (check.arm, check.condition) in found.scores:
                alone = not found.design.about.transductive and len(blueprint.conditions) > 1
                options.setdefault(check.arm + f", {check.condition}" * alone, []).append(check)
        return options

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Mapped)
        self._mapped = event
        set_options(self.colouring, ["class", *([self._sets_name] * (len(set(event.sets)) > 1))])
        self.colouring.setEnabled(self.colouring.count() > 1)
        self._draw()

    @property
    def _sets_name(self) -> str:
        return "domain" if self._findings and self._findings.design.kind == "domain" else "language"

    def _draw(self) -> None:
        if (mapped := self._mapped) is None:
            return
        labels: Sequence[str] = mapped.sets if self.colouring.currentIndex() else mapped.classes
        self._places = {
            name: [at for at, label in enumerate(labels) if label == name] for name in sorted(set(labels))
        }
        self.text.setText(_HINT)
        sides: tuple[tuple[str, Projection], ...] = (("Before", mapped.before), ("After", mapped.after))
        for (when, side), plot, caption, note in zip(
            sides, self.plots, self.captions, self._notes, strict=True
        ):
            points = side.points.tolist()
            plot.set_points(
                {
                    Series(name, colour): [
                        Point(points[at][0], points[at][1], about=mapped.texts[at]) for at in own
                    ]
                    for colour, (name, own) in enumerate(self._places.items())
                }
            )
            plot.set_ranges(*((min(axis), max(axis)) for axis in zip(*points, strict=True)))
            caption.setText(f"{when} training")
            plot.setAccessibleName(f"Map of the texts {when.lower()} training")
            sets = f", same {self._sets_name} {side.same_set:.0%}" * (self.colouring.count() > 1)
            note.setText(f"Nearest neighbour: same class {side.same_class:.0%}{sets}")

    def _choose(self, series: Series, index: int) -> None:
        assert self._mapped
        at = self._places[series.name][index]
        self.text.setText(f"{self._mapped.sets[at]}, {self._mapped.classes[at]}: {self._mapped.texts[at]}")
        for plot in self.plots:
            plot.ring((series, index))
