"""Thread pools separate from FastAPI's shared pool, whose 40 threads a burst of waiting requests would occupy."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, wraps

ERASURES = ThreadPoolExecutor(1, "erasure")
DELETIONS = ThreadPoolExecutor(1, "deletion")
MAPS = ThreadPoolExecutor(1, "map")
PARSERS = ThreadPoolExecutor(1, "parser")
PREFETCHES = ThreadPoolExecutor(1, "prefetch")
PROBES = ThreadPoolExecutor(8, "probe")


def run_in[**P, T](executor: Executor) -> Callable[[Callable[P, T]], Callable[P, Awaitable[T]]]:
    """Return a decorator that makes a blocking function asynchronous. A call uses no thread while it is queued."""

    def decorate(function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
        @wraps(function)
        async def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
            call = partial(function, *args, **kwargs)
            return await asyncio.get_running_loop().run_in_executor(executor, copy_context().run, call)

        return wrapper

    return decorate
