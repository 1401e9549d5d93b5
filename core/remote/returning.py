"""A job on this computer may need a model that is still on the host that trained it."""

from collections.abc import Callable

from core.jobs.events import Steps, T
from core.storage.away import AwayError


def with_models_brought_back(begin: Callable[[], Steps[T]]) -> Steps[T]:
    """Such a job is begun again, once the model is here."""
    tried = list[str]()
    while True:
        try:
            return (yield from begin())
        except AwayError as error:
            if str(error) in tried:
                raise
            tried.append(str(error))
            from core.remote.fetching import bring_back

            yield from bring_back(error.run, error.part)
