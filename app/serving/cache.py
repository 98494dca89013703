"""A thread-safe LRU cache with a size limit in bytes, for loaded models and document indexes."""

import threading
from collections.abc import Callable, Hashable
from typing import Protocol

from cachetools import Cache, LRUCache


class HasSize(Protocol):
    @property
    def nbytes(self) -> int: ...


class LoadingCache[KeyT: Hashable, ValueT: HasSize]:
    """`estimate_bytes` returns a lower bound of a value's size, so that entries are evicted before it is loaded."""

    def __init__(
        self, load: Callable[[KeyT], ValueT], *, max_bytes: int, estimate_bytes: Callable[[KeyT], int] = lambda _: 0
    ) -> None:
        self._load, self._estimate_bytes = load, estimate_bytes
        # LRUCache rejects an oversized value. With its size capped, it is cached as the only entry.
        max_bytes = max(max_bytes, 1)
        self._values = LRUCache[KeyT, ValueT](max_bytes, lambda value: min(value.nbytes, max_bytes))
        self._lock = threading.Lock()
        self._load_lock = threading.Lock()  # Separate, so that a slow load blocks no cache hit.

    def get(self, key: KeyT) -> ValueT:
        if (value := self.get_if_cached(key)) is not None:
            return value
        with self._load_lock:
            if (value := self.get_if_cached(key)) is None:
                estimated_bytes = self._estimate_bytes(key)
                with self._lock:
                    while self._values and self._values.currsize + estimated_bytes > self._values.maxsize:
                        self._values.popitem()
                value = self._load(key)
                with self._lock:
                    self._values[key] = value
            return value

    def get_if_cached(self, key: KeyT) -> ValueT | None:
        with self._lock:
            return self._values.get(key)

    def list_items(self) -> list[tuple[KeyT, ValueT]]:
        """Return the entries without marking them as used, which `LRUCache.items` would do."""
        with self._lock:
            return [(key, Cache.__getitem__(self._values, key)) for key in self._values]

    def evict(self, key: KeyT) -> None:
        with self._lock:
            self._values.pop(key, None)
