from types import SimpleNamespace

from topicd.app.serving.cache import LoadingCache
from topicd.app.serving.inference_service import InferenceRequest
from topicd.models.document import Document


def record_loads(keys, *, max_bytes):
    loads = []

    def load(key):
        loads.append(key)
        return SimpleNamespace(key=key, nbytes=10)

    cache = LoadingCache(load, max_bytes=max_bytes)
    assert [cache.get(key).key for key in keys] == list(keys)
    return "".join(loads)


def test_least_recently_used_entry_is_evicted_first():
    assert record_loads("abacab", max_bytes=20) == "abcb"


def test_oversized_entry_stays_cached():
    assert record_loads("aaab", max_bytes=5) == "ab"


def test_zero_byte_limit_keeps_only_latest_entry():
    assert record_loads("aaba", max_bytes=0) == "aba"


def test_listing_entries_does_not_change_eviction_order():
    cache = LoadingCache(lambda key: SimpleNamespace(nbytes=10), max_bytes=20)
    for key in "abac":
        cache.get(key)
        cache.list_items()
    assert {key for key, _ in cache.list_items()} == {"a", "c"}


def test_request_with_long_tokens_is_not_small():
    assert InferenceRequest([Document("", ["rocket", "orbit"])], explain=False).is_small
    assert not InferenceRequest([Document("", ["x1" * 5000])], explain=False).is_small


def test_entries_are_evicted_before_loading():
    entry_counts = []

    def load(key):
        entry_counts.append(len(cache.list_items()))
        return SimpleNamespace(nbytes=10)

    cache = LoadingCache(load, max_bytes=25, estimate_bytes=lambda key: 9)
    for key in "abcd":
        cache.get(key)
    assert entry_counts == [0, 1, 1, 1] and [key for key, _ in cache.list_items()] == ["c", "d"]
