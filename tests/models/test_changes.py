"""Simulations of adjusted trends, spikes and segments."""

import numpy as np
import pytest

from topicd.models.analysis.cells import CellTable, encode_one_hot, find_small_groups
from topicd.models.analysis.changes import ChangeKey, find_changes
from topicd.models.analysis.confounders import find_confounders
from topicd.models.analysis.segments import find_segments
from topicd.models.analysis.trends import find_trends

RUN_COUNT, PERIOD_COUNT, TOPIC_COUNT = 40, 12, 12
PERIODS = np.repeat(np.arange(PERIOD_COUNT), 200)
UNIQUE_TEXTS = np.arange(len(PERIODS))
RISE = ChangeKey("rising", 0)


def sample_topics(generator, rates):
    """Return topic 0 with each document's probability in `rates`, and otherwise one of the others."""
    return np.where(generator.random(len(rates)) < rates, 0, generator.integers(1, TOPIC_COUNT, len(rates)))


def analyze_documents(topics, columns, periods=PERIODS, text_ids=UNIQUE_TEXTS):
    """Return the confounders' names and the changes."""
    indicators = encode_one_hot(topics)
    table = CellTable.from_documents(indicators, text_ids, periods, PERIOD_COUNT)
    confounders = {name: columns[name] for name in find_confounders(table, topics, columns)}
    shape = PERIOD_COUNT, indicators.shape[1]
    trends = find_trends([indicators.toarray()], periods, text_ids, shape, PERIOD_COUNT, list(confounders.values()))
    return list(confounders), find_changes(table, confounders, trends.significant, is_time=True)


def iter_generators():
    return map(np.random.default_rng, range(RUN_COUNT))


def sample_segments(generator, probabilities):
    return (generator.random(len(PERIODS)) < probabilities).astype(int)


MIXES = {
    "late start": np.where(PERIODS >= 7, 0.5, 0),
    "gradual": 0.1 + 0.06 * PERIODS,
    "weak": 0.3 + 0.012 * PERIODS,
    "one period": np.where(PERIODS == 5, 0.7, 0.1),
    "replacement": PERIODS >= 6,
    "constant": 0.3,
}


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize("rates", [(0.05, 0.4), (0, 0.8)], ids=str)
def test_change_of_mix_is_not_reported(mix, rates):
    false_count = 0
    for generator in iter_generators():
        segments = sample_segments(generator, MIXES[mix])
        columns = {"noise": generator.integers(0, 5, len(PERIODS)), "airline": segments}
        false_count += bool(analyze_documents(sample_topics(generator, np.take(rates, segments)), columns)[1].findings)
    assert false_count < RUN_COUNT / 10


@pytest.mark.parametrize(("mix", "key"), [("late start", RISE), ("one period", ChangeKey("spike", 0, 5))])
def test_explained_change_names_its_column(mix, key):
    generator = np.random.default_rng(0)
    segments = sample_segments(generator, MIXES[mix])
    names, changes = analyze_documents(sample_topics(generator, 0.05 + 0.4 * segments), {"airline": segments})
    assert names == ["airline"]
    assert (key, "airline") in [(each.key, each.column) for each in changes.explained]


def test_rise_within_groups_is_reported_with_its_size():
    sizes = []
    for generator in iter_generators():
        segments = sample_segments(generator, MIXES["late start"])
        topics = sample_topics(generator, 0.05 + 0.3 * segments + 0.015 * PERIODS)
        findings = analyze_documents(topics, {"airline": segments})[1].findings
        sizes += [findings[RISE].change] if RISE in findings else []
    assert len(sizes) >= 0.9 * RUN_COUNT
    assert np.mean(sizes) == pytest.approx(0.165, abs=0.02)


def test_rise_is_not_adjusted_by_an_outcome_a_classification_or_a_proxy_for_time():
    exact_count = 0
    for generator in iter_generators():
        topics = sample_topics(generator, 0.04 + 0.012 * PERIODS)
        columns = {
            "stars": (generator.normal(3, 1, len(topics)) - 2 * (topics == 0)).round().clip(0, 4).astype(int),
            "category": np.where(generator.random(len(topics)) < 0.85, topics, generator.permutation(topics)),
            "version": PERIODS // 3,
        }
        names, changes = analyze_documents(topics, columns)
        exact_count += not names and [key for key in changes.findings if key.topic == 0] == [RISE]
    assert exact_count >= 0.9 * RUN_COUNT


@pytest.mark.parametrize("period", [0, 5, 11])
def test_spike_is_reported_and_is_not_a_trend(period):
    exact_count = 0
    for generator in iter_generators():
        findings = analyze_documents(sample_topics(generator, np.where(period == PERIODS, 0.2, 0.06)), {})[1].findings
        exact_count += [key for key in findings if key.topic == 0] == [ChangeKey("spike", 0, period)]
    assert exact_count >= 0.9 * RUN_COUNT


def test_step_is_a_rise_and_not_a_spike():
    topics = sample_topics(np.random.default_rng(0), np.where(PERIODS >= 8, 0.3, 0.05))
    assert [key for key in analyze_documents(topics, {})[1].findings if key.topic == 0] == [RISE]


def test_duplicates_and_small_groups_do_not_stand_out():
    topics = sample_topics(np.random.default_rng(0), np.full(len(PERIODS), 0.05))
    burst = np.flatnonzero(PERIODS == 5)[:100]
    topics[burst], text_ids = 0, np.where(np.isin(UNIQUE_TEXTS, burst), -1, UNIQUE_TEXTS)
    assert analyze_documents(topics, {})[1].findings
    assert not analyze_documents(topics, {}, text_ids=text_ids)[1].findings
    assert not find_segments(encode_one_hot(topics), text_ids, PERIODS, PERIOD_COUNT)
    group_ids = np.isin(UNIQUE_TEXTS, burst[:12]).astype(int)
    assert not find_segments(encode_one_hot(topics), UNIQUE_TEXTS, group_ids, 2)


def test_small_threshold_follows_the_typical_size():
    assert find_small_groups(np.array([1000, 30, 29, 0])).tolist() == [False, False, True, True]
    assert find_small_groups(np.array([15, 12, 9])).tolist() == [False, False, True]


@pytest.mark.parametrize("topic_count", [5, 100])
@pytest.mark.parametrize("group_count", [2, 30])
def test_shuffled_columns_report_nothing(topic_count, group_count):
    change_count = segment_count = 0
    for generator in iter_generators():
        text_ids = generator.integers(0, 2000, len(PERIODS))
        topics = (generator.zipf(1.3, 2000) % topic_count)[text_ids]
        group_ids = generator.zipf(1.3, len(PERIODS)) % group_count
        change_count += bool(analyze_documents(topics, {"shop": group_ids}, text_ids=text_ids)[1].findings)
        segment_count += bool(find_segments(encode_one_hot(topics), text_ids, group_ids, group_count))
    assert max(change_count, segment_count) < RUN_COUNT / 10


def test_segment_leads_the_cells():
    found_count = 0
    for generator in iter_generators():
        group_ids = generator.integers(0, 6, len(PERIODS))
        indicators = encode_one_hot(sample_topics(generator, np.where(group_ids == 2, 0.16, 0.07)))
        found_count += [cell[:2] for cell in find_segments(indicators, UNIQUE_TEXTS, group_ids, 6)[:1]] == [(0, 2)]
    assert found_count >= 0.9 * RUN_COUNT


def test_significant_but_negligible_difference_does_not_stand_out():
    group_ids = np.arange(200_000) % 2
    indicators = encode_one_hot(sample_topics(np.random.default_rng(0), 0.2 + 0.02 * group_ids))
    assert not find_segments(indicators, np.arange(len(group_ids)), group_ids, 2)
