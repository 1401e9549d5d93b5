"""The views that change a model's activations, and do not only watch them."""

from app.pages.inside.causes.patching import PatchingView
from app.pages.inside.causes.switch_off import SwitchOffView
from app.pages.inside.causes.which_heads import WhichHeadsView
from app.widgets.export.command_lines import command_line
from app.widgets.live_view import Tabs
from app.widgets.page import Page
from app.widgets.state import Fields, Value
from core.data.probe_sets.items import MASKS
from core.jobs.errors import ClozelabError


class Interventions(Tabs):
    def __init__(self, page: Page) -> None:
        self._page = page
        self.switch_off, self.which_heads, self.patching = (
            SwitchOffView(page),
            WhichHeadsView(page),
            PatchingView(page),
        )
        super().__init__(
            {
                "switch_off": ("Switch off", self.switch_off),
                "heads": ("Which heads", self.which_heads),
                "patching": ("Patching", self.patching),
            }
        )
        self.tabBar().setAccessibleName("Interventions")

    def fields(self) -> Fields:
        patching, switches = self.patching, self._page.context.switches
        return self.which_heads.fields() | {
            "switched_off": Value(switches.stored, switches.restore),
            "prediction_text": self.switch_off.text,
            "clean": patching.clean,
            "corrupt": patching.corrupt,
            "answer": patching.answer,
            "foil": patching.foil,
            "site": patching.site,
            "intervention": self.field,
        }

    def command(self) -> list[str]:
        page = self._page
        model, ablate = {"model": page.chosen_model()}, {"ablate": list(map(str, page.off))}
        if self.current is self.which_heads:
            options, files = self.which_heads.command_arguments()
            return command_line("rank-heads", model | options | ablate, page.compute, *files)
        if self.current is self.patching:
            if isinstance(why := self.patching.request(), str):
                raise ClozelabError(why)
            return command_line("patch", model | self.patching.options() | ablate, page.compute)
        if not MASKS.search(text := self.switch_off.text.text()):
            raise ClozelabError("The command needs a text with a mask.")
        # Its last layer is the prediction, for every kind of model.
        return command_line("lens", model | {"top": 10} | ablate, page.compute, text)
