"""Starting the game's async functions, and tasks that end with a block."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio

from trionet._errors import UsageError
from trionet._schema.signature import signature_of


def check_async(name: str, function: object, argument: str) -> None:
    """Refuse what is plainly no async function. A lambda or a wrapper may still return one."""
    if inspect.iscoroutine(function):
        function.close()
        raise UsageError(f"pass the {name} itself, without calling it: `{function.__name__}`")
    if not callable(function) or inspect.isasyncgenfunction(function):
        raise UsageError(_must_be_async(name, argument))
    try:
        signature_of(function).bind(None)
    except TypeError:
        raise UsageError(_must_be_async(name, argument)) from None
    except ValueError:
        pass  # it has no signature that can be read


async def run_async(
    name: str, function: Callable[..., object], argument: str, value: object
) -> None:
    running = function(value)
    if not inspect.isawaitable(running):
        raise UsageError(_must_be_async(name, argument))
    await running


def _must_be_async(name: str, argument: str) -> str:
    return (
        f"the {name} must be an `async def` function of one argument: async def {name}({argument})"
    )


@asynccontextmanager
async def background() -> AsyncIterator[trio.Nursery]:
    """A nursery whose tasks end with the block, and which lets a lone exception out as itself."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
            nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        # A cancellation is not lost by this: it is raised again at the next checkpoint.
        errors = group.split(trio.Cancelled)[1] or group
        if len(errors.exceptions) > 1:
            raise
        error = errors.exceptions[0]
    else:
        return
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__ = context
        del error, errors, context  # or the traceback would keep them in a cycle
