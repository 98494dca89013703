import pytest

import topicd
from tests.client.conftest import READ_KEY


def test_read_key_gets_only_sizes_in_a_summary(client, model):
    assert model.summary().time_column == "day" and model.summary(quotes=True).items[0].quotes
    with topicd.Client(client.url, READ_KEY) as reader:
        restricted = reader.model(model.id)
        summary = restricted.summary()
        assert {item.kind for item in summary.items} == {"largest"} and "full key" in summary.notes[-1]
        assert (summary.time_column, summary.segment_columns, summary.target) == (None, [], None)
        assert not any(item.quotes for item in summary.items)
        for option in ("where", "corpus", "by", "target", "quotes"):
            with pytest.raises(topicd.TopicdError, match="full key"):
                restricted.summary(**{option: "true"})
        with pytest.raises(topicd.TopicdError, match="full key"):
            restricted.drivers("day:2024")
