import random

import pytest

from tests.support.service import FAST_OPTIONS, assert_problem

pytestmark = pytest.mark.embedded_only

BRANDS = ["Acme", "Norvik", "Zentora"]


@pytest.fixture(scope="module")
def records(corpus):
    """Each of the first three subjects has one brand. `queue` is the subject too, but the texts do not name it."""
    brands = [
        BRANDS[label] if label < 3 else random.Random(index).choice(BRANDS) for index, label in enumerate(corpus.labels)
    ]
    return [
        {"text": f"{brand} {text}", "Brand": brand, "queue": f"Desk{label}", "ticket": f"T{index}", "empty": ""}
        for index, (text, label, brand) in enumerate(zip(corpus.texts, corpus.labels, brands, strict=True))
    ]


@pytest.mark.parametrize(
    ("column", "code", "cause"),
    [
        ("airline", "unknown_column", "Brand"),
        ("text", "invalid_option", "text column"),
        ("ticket", "invalid_option", "unique"),
        ("empty", "invalid_option", "blank"),
    ],
)
def test_invalid_column_is_rejected_before_queuing(service, records, column, code, cause):
    response = service.http.post("/corpora", params={"ignore_column": column}, json={"documents": records})
    assert_problem(response, 422, code, "ignore_column", cause)


def test_ignore_column_resolves_the_mirror_warning(service, records):
    def train(documents, **options):
        model_id = service.train(documents, **FAST_OPTIONS | options)["model_id"]
        model = service.get(f"/models/{model_id}")
        return model, [warning for warning in model["warnings"] if warning["code"] == "topic_mirrors_column"]

    _, [warning] = train(records)
    assert (warning["column"], len(warning["topics"])) == ("Brand", 3)

    base, warnings = train(
        records, ignore_column="brand", where=[f"queue:Desk{label}" for label in range(4)], sample=250
    )
    assert not warnings
    update, _ = train([record["text"] for record in records], base_model=base["id"])
    assert update["options"]["ignore_column"] == ["brand"]
    for model in (base, update):
        first, *others = service.infer_thetas(model["id"], [f"{brand} rocket orbit" for brand in BRANDS])
        assert others == [pytest.approx(first, abs=1e-5)] * 2
