"""The user's preferences."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.storage.compute import DEVICES, PRECISIONS, Compute
from core.storage.converting import from_json
from core.storage.files import read_versioned_json, set_aside, write_json
from core.storage.paths import data_folder

FORMAT = 1
THEMES = ("system", "light", "dark")
ZOOMS = (80, 90, 100, 110, 125, 150, 175, 200)


@dataclass(frozen=True)
class Settings:
    device: str = "auto"
    theme: str = "system"
    zoom: int = 100
    precision: str = "auto"
    packing: bool = True
    host: str = ""  # the computer that does the work, if it is not this one

    @property
    def compute(self) -> Compute:
        return Compute(self.device, self.precision, self.packing)


def _path() -> Path:
    return data_folder() / "settings.json"


def load_settings() -> tuple[Settings, str | None]:
    """The stored settings; or the defaults and a message, if the file had to be set aside."""
    path = _path()
    try:
        return _parse(path), None
    except (FileNotFoundError, NotADirectoryError):
        return Settings(), None
    except OSError as error:
        return Settings(), f"{path} cannot be read ({error.strerror}), so the default settings are in use."
    except ClozelabError as error:
        problem = str(error)
    with suppress(OSError):  # the folder may be read-only
        problem += f" It is kept as {set_aside(path).name}."
    return Settings(), f"{problem} The default settings are in use."


def _parse(path: Path) -> Settings:
    settings = from_json(read_versioned_json(path, FORMAT), Settings, f"{path} is damaged")
    for name, choices in {"device": DEVICES, "theme": THEMES, "zoom": ZOOMS, "precision": PRECISIONS}.items():
        if (value := getattr(settings, name)) not in choices:
            raise ClozelabError(f"{path} has an unknown {name}: {value!r}.")
    return settings


def save_settings(settings: Settings) -> None:
    write_json(_path(), {"format": FORMAT, **asdict(settings)})
