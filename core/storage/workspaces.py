"""A workspace: the inputs and settings of every page, as one JSON file. The present one is always kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from core.jobs.errors import ClozelabError
from core.storage.files import read_versioned_json, set_aside, write_json
from core.storage.paths import data_folder

FORMAT = 1
PageState: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Workspace:
    page: str = ""  # the one that is open
    pages: Mapping[str, PageState] = field(default_factory=dict)  # by title
    recent: tuple[str, ...] = ()  # other workspaces' files; only the present one has them


def present_workspace_path() -> Path:
    return data_folder() / "workspace.json"


def read_workspace(path: Path) -> Workspace:
    stored = read_versioned_json(path, FORMAT)
    page, pages, recent = stored.get("page", ""), stored.get("pages"), stored.get("recent", [])
    if not (
        isinstance(page, str)
        and isinstance(pages, dict)
        and all(isinstance(state, dict) for state in pages.values())
        and isinstance(recent, list)
    ):
        raise ClozelabError(f"{path} is damaged, or is not a workspace.")
    return Workspace(page, pages, tuple(map(str, recent)))


def write_workspace(workspace: Workspace, path: Path) -> None:
    recent = {"recent": workspace.recent} if workspace.recent else {}
    write_json(path, {"format": FORMAT, "page": workspace.page, "pages": workspace.pages, **recent})


def load_present_workspace() -> tuple[Workspace, str | None]:
    """Or an empty one and a message, if the file had to be set aside."""
    path = present_workspace_path()
    try:
        return read_workspace(path), None
    except (FileNotFoundError, NotADirectoryError):
        return Workspace(), None
    except OSError as error:
        return Workspace(), f"{path} cannot be read ({error.strerror}), so the pages start afresh."
    except ClozelabError as error:
        return Workspace(), f"{error} It is kept as {set_aside(path).name}, and the pages start afresh."
