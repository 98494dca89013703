"""Dynamic batching: requests that arrive while a batch is running form the next batch."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

MAX_BATCH_SIZE = 64
THREAD_COUNT = 40


class RequestBatcher[KeyT: Hashable, ItemT, ResultT]:
    """`process_batch` runs in a thread, starts after its items were submitted, and returns a result for each."""

    def __init__(self, process_batch: Callable[[KeyT, Sequence[ItemT]], Sequence[ResultT]]) -> None:
        self._process_batch = process_batch
        self._executor = ThreadPoolExecutor(THREAD_COUNT)
        self._queues: dict[KeyT, list[tuple[ItemT, asyncio.Future[ResultT]]]] = {}

    async def submit(self, key: KeyT, item: ItemT) -> ResultT:
        future: asyncio.Future[ResultT] = asyncio.get_running_loop().create_future()
        is_idle = key not in self._queues
        self._queues.setdefault(key, []).append((item, future))
        if is_idle:
            self._start_next_batch(key)
        return await future

    def _start_next_batch(self, key: KeyT) -> None:
        if not (queue := self._queues[key]):
            del self._queues[key]
            return
        items, futures = zip(*queue[:MAX_BATCH_SIZE], strict=True)
        del queue[:MAX_BATCH_SIZE]

        def resolve_futures(batch: asyncio.Future[Sequence[ResultT]]) -> None:
            self._start_next_batch(key)
            for index, future in enumerate(futures):
                if future.cancelled():
                    continue
                if error := batch.exception():
                    future.set_exception(error)
                else:
                    future.set_result(batch.result()[index])

        loop = asyncio.get_running_loop()
        batch = loop.run_in_executor(self._executor, copy_context().run, self._process_batch, key, items)
        batch.add_done_callback(resolve_futures)
