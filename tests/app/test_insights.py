"""Drivers, the summary and the report's options. Each simulated run is one slice of a single corpus."""

import io
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest

from tests.explorer.test_routes import request_report
from tests.support.service import FAST_OPTIONS, assert_problem
from tests.support.synthetic import create_synthetic_corpus
from topicd.app.schemas.documents import TrendChange, TrendGroup, TrendsResponse
from topicd.app.serving.summary.wording import describe_trend

pytestmark = pytest.mark.embedded_only

RUN_SIZES = {"shuffled": (20, 250), "mix": (12, 500), "planted": (10, 1200)}
"""The number of runs of each scenario, and of documents in each run."""
RISING, SPIKE, SEGMENT, DRIVER = range(4)
PLANTED = "run:planted 0"


def draw_columns(random, scenario, labels):
    """Return a month, a shop and a rating for each document, given its synthetic topic."""
    size = len(labels)
    months, shops = random.integers(1, 13, size), random.choice(["North", "South", "West"], size)
    stars = random.choice(5, size, p=[0.1, 0.05, 0.1, 0.25, 0.5]) + 1
    if scenario == "mix":  # The shop that has most of one topic's documents opens in July.
        is_late = random.random(size) < np.where(labels == RISING, 0.8, 0.15)
        shops, months = np.where(is_late, "Late", "Early"), np.where(is_late, random.integers(7, 13, size), months)
    if scenario == "planted":
        months = np.where(labels == RISING, np.maximum(months, random.integers(1, 13, size)), months)
        months = np.where((labels == SPIKE) & (random.random(size) < 0.3), 5, months)
        shops = np.where((labels == SEGMENT) & (random.random(size) < 0.5), "West", shops)
        stars = np.where((labels == DRIVER) & (random.random(size) < 0.4), 1, stars)
    return months.tolist(), shops.tolist(), stars.tolist()


@pytest.fixture(scope="module")
def synthetic():
    return create_synthetic_corpus(document_count=sum(map(np.prod, RUN_SIZES.values())), document_length=22)


@pytest.fixture(scope="module")
def model(service, synthetic):
    random, records = np.random.default_rng(0), []
    for scenario, (run_count, size) in RUN_SIZES.items():
        for run in range(run_count):
            rows = slice(len(records), len(records) + size)
            columns = draw_columns(random, scenario, np.array(synthetic.labels[rows]))
            records += [
                {
                    "text": text,
                    "run": f"{scenario} {run}",
                    "day": f"2024-{month:02}-{random.integers(1, 29):02}",
                    "shop": shop,
                    "stars": stars if random.random() > 0.05 else None,
                    "unused": None,
                }
                for text, month, shop, stars in zip(synthetic.texts[rows], *columns, strict=True)
            ]
    for record, other in zip(records[-1200::10], synthetic.texts[1::7], strict=False):
        record["text"] += f". {other}."  # Some documents of the last run have two topics.
    records[-1]["text"] = "qwertz"
    return service.train(records, **FAST_OPTIONS, phrases=False)["model_id"]


@pytest.fixture(scope="module")
def topic_ids(service, model, synthetic):
    """The model's topic for each synthetic topic."""
    return [result["topic"] for result in service.infer(model, [" ".join(words) for words in synthetic.words])]


@pytest.fixture(scope="module")
def last_run(service, model):
    """The export of the last run, which has an outlier, blank ratings and documents with two topics."""
    parameters = {"where": "run:planted 9", "indicators": True}
    return pd.read_csv(
        io.BytesIO(service.http.get(f"/models/{model}/exports/documents.csv", params=parameters).content)
    )


def get_summary(service, model, **options):
    return service.get(f"/models/{model}/summary", **options)


def list_summaries(service, model, scenario):
    return [get_summary(service, model, where=f"run:{scenario} {run}") for run in range(RUN_SIZES[scenario][0])]


@pytest.mark.parametrize("target", ["stars", "stars:1..2"])
def test_drivers_equal_pivot_of_export(service, model, last_run, target):
    drivers = service.get("/topics/drivers", model=model, target=target, where="run:planted 9")
    rated = last_run.dropna(subset="stars")
    values = rated["stars"] if target == "stars" else (rated["stars"] <= 2).astype(float)
    assert (drivers["documents"], drivers["blank"]) == (len(rated), len(last_run) - len(rated))
    assert drivers["overall"] == pytest.approx(values.mean())
    indicators = rated[[f"has_{topic}" for topic in range(5)]].to_numpy(float)
    has_topic, mentions = indicators.any(axis=1), indicators.sum(axis=0)
    assert drivers["without_topic"]["documents"] == (~has_topic).sum()
    design = np.column_stack([indicators, np.ones(len(rated))])[has_topic]
    coefficients = np.linalg.lstsq(design, values[has_topic])[0][:-1]
    assert len(drivers["items"]) == 5
    for item in drivers["items"]:
        topic = item["topic"]
        assert item["documents"] == mentions[topic]
        assert item["low"] < item["value"] == pytest.approx(values[indicators[:, topic] > 0].mean())
        others = np.average(np.delete(coefficients, topic), weights=np.delete(mentions, topic))
        assert item["effect"] == pytest.approx(coefficients[topic] - others)


@pytest.mark.parametrize(
    ("shares", "adjusted_by", "expected"),
    [((0.02, 0.3), None, "2.0% to 30%"), ((0.3, 0.02), None, "0% to 20%"), ((0.02, 0.3), "shop", "0% to 20%")],
)
def test_trend_sentence_has_the_charts_shares_unless_they_are_misleading(shares, adjusted_by, expected):
    groups = [
        TrendGroup.model_construct(value=value, shares=[share], small=False)
        for value, share in zip(("1980..1989", "1990..1999"), shares, strict=True)
    ]
    trend = TrendChange(topic=0, label="Trade", change=0.2, p=0.001, start=0, end=0.2)
    text = describe_trend(trend, TrendsResponse.model_construct(items=groups, adjusted_by=adjusted_by))
    assert f"from about {expected} between 1980–1989 and 1990–1999" in text


@pytest.mark.parametrize("where", [[], ["day:2024-01-10..2024-05-20", "shop:West", "shop:North"]])
def test_findings_equal_pivot_of_export_and_link_to_their_documents(service, model, last_run, where):
    summary = get_summary(service, model, where=["run:planted 9", *where], quotes=True)
    frame = last_run[last_run["day"].between("2024-01-10", "2024-05-20") & (last_run["shop"] != "South")]
    frame = frame if where else last_run
    tagged = frame[pd.to_numeric(frame["topic"], errors="coerce").notna()].astype({"topic": float})
    assert (summary["documents"], summary["without_topic"]) == (len(frame), len(frame) - len(tagged))
    assert (summary["time_column"], summary["segment_columns"], summary["target"]) == ("day", ["shop"], "stars")
    for finding in summary["items"]:
        kind, topic, evidence = finding["kind"], finding["topic"], finding["evidence"]
        source = service.get(evidence["request"].partition("?")[0], **parse_query(evidence["request"]))
        linked = service.get("/documents", model=model, limit=1, **evidence["filter"])["total"]
        assert finding["label"] in finding["text"] and len(evidence["chart"]["points"]) > 1
        assert all(frame["text"].str.startswith(quote["text"]).any() for quote in finding["quotes"])
        if kind == "largest":
            assert evidence["documents"] == (tagged["topic"] == topic).sum() == linked
            assert source["items"][topic]["documents"] == linked
        elif kind == "driver":
            assert evidence["value"] == pytest.approx(frame["stars"][frame[f"has_{topic}"] == 1].mean())
            assert linked == frame[f"has_{topic}"].sum()
        elif kind in ("spike", "segment"):
            [cell] = [
                each
                for each in source["spikes" if kind == "spike" else "cells"]
                if (each["topic"], each["value"]) == (topic, evidence["value"])
            ]
            assert (cell["count"], cell["rate"]) == (linked, evidence["rate"])
            if not where:
                group = tagged[tagged[evidence["by"]].str.startswith(evidence["value"])]
                assert evidence["rate"] == pytest.approx((group["topic"] == topic).mean())
        else:
            assert evidence["change"] in [each["change"] for each in source[kind]]
            if not where:
                shares = tagged.groupby(tagged["day"].str[:7])[f"theta_{topic}"].mean()
                assert [point["value"] for point in evidence["chart"]["points"]] == pytest.approx(shares, abs=1e-4)
    assert summary["items"][0]["quotes"] and "driver" in {finding["kind"] for finding in summary["items"]}


def parse_query(request):
    return parse_qs(urlsplit(request).query)


def test_shuffled_columns_rarely_give_a_finding(service, model):
    summaries = list_summaries(service, model, "shuffled")
    without_findings = [each for each in summaries if {item["kind"] for item in each["items"]} == {"largest"}]
    assert len(without_findings) > 0.9 * len(summaries)
    assert all(each["nothing_stands_out"] and "Nothing stands out" in each["notes"][0] for each in without_findings)


def test_change_of_mix_is_explained_instead_of_reported(service, model):
    summaries = list_summaries(service, model, "mix")
    kinds = [{item["kind"] for item in summary["items"]} - {"largest", "segment"} for summary in summaries]
    assert sum(map(bool, kinds)) < 0.1 * len(summaries)
    assert sum("because the mix of shop" in " ".join(each["notes"]) for each in summaries) > len(summaries) / 2


def test_planted_findings_reach_the_summary_without_repetition(service, model, topic_ids):
    found = Counter()
    for summary in list_summaries(service, model, "planted"):
        findings = [(item["kind"], topic_ids.index(item["topic"])) for item in summary["items"]]
        assert len(set(findings)) == len(findings) <= 10 and not summary["nothing_stands_out"]
        found.update(each for each in findings if each[0] != "largest")
    planted = [("rising", RISING), ("spike", SPIKE), ("segment", SEGMENT), ("driver", DRIVER)]
    assert min(found.pop(finding, 0) for finding in planted) >= 9
    assert found.total() <= 5, found


@pytest.mark.parametrize(
    ("options", "code", "detail"),
    [
        ({"target": "shop"}, "invalid_target", "'shop:VALUE'"),
        ({"target": "day"}, "invalid_target", "date column"),
        ({"target": "unused"}, "invalid_target", "blank"),
        ({"target": "stars", "where": "stars:5"}, "invalid_target", "constant"),
        ({"target": "shop:Nowhere"}, "invalid_target", "constant"),
        ({"target": "stars", "where": "shop:Nowhere"}, "invalid_target", "No document"),
        ({"target": "stars:many"}, "invalid_where", "target"),
        ({"target": "nothing"}, "unknown_column", "target"),
        ({"target": ""}, "unknown_column", "target"),
    ],
)
def test_unusable_target_is_rejected(service, model, options, code, detail):
    assert_problem(service.http.get("/topics/drivers", params={"model": model, **options}), 422, code, detail)
    for path in ("summary", "exports/report.html"):
        assert_problem(service.http.get(f"/models/{model}/{path}", params=options), 422, code, detail)


def test_summary_skips_detected_columns_that_the_slice_makes_unusable(service, model):
    assert get_summary(service, model, where=[PLANTED, "stars:5"])["target"] is None
    summary = get_summary(service, model, where="shop:Nowhere")
    assert (summary["items"], summary["notes"]) == ([], ["No document is selected."])


def test_hidden_topic_has_no_finding_and_corrections_apply(service, model, topic_ids):
    query, topic = {"model": model, "target": "stars", "where": PLANTED}, topic_ids[DRIVER]
    before = service.get("/topics/drivers", **query)["items"]
    assert before[0]["topic"] == topic
    [document] = service.get("/documents", model=model, topic=topic, where=[PLANTED, "stars:1"], limit=1)["items"]
    path = f"/documents/{document['id']}/topics"
    service.http.put(path, params={"model": model}, json={"topics": []}).raise_for_status()
    assert service.get("/topics/drivers", **query)["items"][0]["documents"] == before[0]["documents"] - 1
    service.http.delete(path, params={"model": model}).raise_for_status()
    service.http.patch(f"/topics/{topic}", params={"model": model}, json={"hidden": True})
    summary, after = get_summary(service, model, where=PLANTED), service.get("/topics/drivers", **query)["items"]
    service.http.patch(f"/topics/{topic}", params={"model": model}, json={"hidden": False})
    assert after == before[1:]
    assert topic not in {item["topic"] for item in summary["items"]} and "1 hidden topic" in " ".join(summary["notes"])


def test_imported_model_has_summary_of_sizes(service, model):
    archive = service.http.get(f"/models/{model}/exports/model.zip").content
    imported = service.http.post("/models", files={"file": ("model.zip", archive)}).json()["id"]
    summary = get_summary(service, imported, quotes=True)
    assert [item["kind"] for item in summary["items"]] == ["largest"] * 3 and "imported" in summary["notes"][-1]
    assert request_report(service, imported)[1]["summary"] == summary
    assert_problem(service.http.get(f"/models/{imported}/summary?target=stars"), 409, "no_documents")
    service.http.delete(f"/models/{imported}").raise_for_status()


def test_report_embeds_insights_of_its_slice_and_no_text(service, model, synthetic):
    options = {"where": PLANTED, "by": "shop", "target": "stars:1"}
    page, data = request_report(service, model, **options)
    assert data["summary"] == get_summary(service, model, **options)
    assert data["drivers"] == service.get("/topics/drivers", model=model, where=PLANTED, target="stars:1")
    assert data["segments"] == [service.get("/topics/segments", model=model, where=PLANTED, by="shop")]
    assert data["documents"] == sum(topic["documents"] for topic in data["topics"]) + data["without_topic"] == 1200
    texts = synthetic.texts[-12000:-10800]
    assert not any(text in page for text in texts[::20]) and not any(
        item["quotes"] for item in data["summary"]["items"]
    )
    _, quoted = request_report(service, model, **options, quotes=True)
    assert quoted["quotes"]["0"][0]["text"] in texts and quoted["summary"]["items"][0]["quotes"][0]["text"] in texts
    assert request_report(service, model, where=PLANTED)[1]["segments"] == []
