"""The library's function for an operation."""

import inspect
from collections.abc import Callable
from functools import cache

from clozelab._arguments import type_of
from clozelab._running import Runner
from core.jobs.requests import Operation, Result
from core.operations import options_of


def signature_of(operation: type[Operation]) -> inspect.Signature:
    python = inspect.Parameter
    parameters = [
        python(
            name,
            python.POSITIONAL_OR_KEYWORD
            if each.option.is_argument or each.option.is_positional
            else python.KEYWORD_ONLY,
            default=each.default,
            annotation=type_of(each),
        )
        for name, each in options_of(operation).items()
    ]
    return inspect.Signature(
        sorted(parameters, key=lambda each: each.kind), return_annotation=operation.result
    )


@cache
def function_for(name: str, operation: type[Operation]) -> Callable[..., Result]:
    signature = signature_of(operation)

    def function(*given: object, **named: object) -> Result:
        if unknown := named.keys() - signature.parameters.keys():
            raise TypeError(f"There is no option “{min(unknown)}”. See help(clozelab.{name}).")
        runner = Runner()
        try:
            return runner.call(operation, signature.bind(*given, **named).arguments)
        finally:
            runner.warn()

    helps = (f"{each.name}: {each.option.help}" for each in options_of(operation).values())
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "clozelab", "\n".join([f"{operation.__doc__}\n", *helps])
    vars(function)["__signature__"] = signature
    return function
