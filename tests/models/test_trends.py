import numpy as np
import pytest

from topicd.models.analysis.trends import find_trends

MEAN_NOISE = 0.05


def sample_theta(generator, probabilities):
    """Return skewed θ, like a model's: each document has one dominant topic, drawn from its row of `probabilities`."""
    count, topic_count = probabilities.shape
    dominant = (probabilities.cumsum(axis=1)[:, :-1] < generator.random((count, 1))).sum(axis=1)
    noise = generator.uniform(0, 2 * MEAN_NOISE, (count, 1))
    return np.eye(topic_count)[dominant] * (1 - noise) + noise / topic_count


def compute_trends(theta, group_ids, text_ids=None, group_count=12):
    text_ids = np.arange(len(theta)) if text_ids is None else text_ids
    return find_trends(np.array_split(theta, 3), group_ids, text_ids, (group_count, theta.shape[1]), group_count)


def build_rising_probabilities(group_ids):
    rising = 0.05 + 0.02 * group_ids[:, None]
    return np.hstack([rising, (1 - rising) * np.array([0.4, 0.3, 0.15, 0.1, 0.03, 0.02])])


@pytest.mark.parametrize(("size", "max_coverage"), [(1, 1), (5, 0.99), (30, 0.98), (300, 0.97)])
def test_intervals_cover_the_true_shares(size, max_coverage):
    generator, group_ids = np.random.default_rng(size), np.repeat(np.arange(12), size)
    expected = build_rising_probabilities(np.arange(12)) * (1 - MEAN_NOISE) + MEAN_NOISE / 7
    runs = [
        compute_trends(sample_theta(generator, build_rising_probabilities(group_ids)), group_ids) for _ in range(100)
    ]
    assert 0.93 <= np.mean([(run.low <= expected) & (expected <= run.high) for run in runs]) <= max_coverage


def test_synthetic_increase_is_detected_with_its_magnitude():
    generator, group_ids = np.random.default_rng(0), np.repeat(np.arange(12), 100)
    top_trends = [
        compute_trends(sample_theta(generator, build_rising_probabilities(group_ids)), group_ids).significant[0][0]
        for _ in range(50)
    ]
    assert {trend.topic for trend in top_trends} == {0}
    assert np.mean([trend.change for trend in top_trends]) == pytest.approx(0.22 * (1 - MEAN_NOISE), abs=0.02)


@pytest.mark.parametrize("sizes", [[100] * 12, [2] * 12, [4, 600], 2 ** np.arange(10)], ids=str)
@pytest.mark.parametrize("topic_count", [5, 60])
@pytest.mark.parametrize("copies", ["none", "scattered", "together"])
def test_false_positive_rate_on_shuffled_dates_is_low(sizes, topic_count, copies):
    generator, group_ids = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    probabilities = 1 / np.arange(1, topic_count + 1)
    theta = sample_theta(generator, np.tile(probabilities / probabilities.sum(), (len(group_ids), 1)))
    text_ids = (
        generator.zipf(1.3, len(group_ids)) % len(group_ids) if copies == "scattered" else np.arange(len(group_ids))
    )
    rows = np.repeat(np.arange(len(group_ids)), 4 if copies == "together" else 1)
    runs = (
        compute_trends(theta[text_ids[rows]], generator.permutation(group_ids)[rows], text_ids[rows])
        for _ in range(100)
    )
    assert sum(bool(run.significant[0]) for run in runs) < 10


def test_burst_of_duplicates_is_not_a_trend():
    group_ids = np.concatenate([np.repeat(np.arange(12), 50), np.full(300, 11)])
    text_ids = np.minimum(np.arange(900), 600)
    theta = sample_theta(np.random.default_rng(0), np.full((601, 5), 0.2))[text_ids]
    assert compute_trends(theta, group_ids).significant[0]
    assert not compute_trends(theta, group_ids, text_ids).significant[0]


def test_adjusted_change_is_not_extrapolated_past_consecutive_strata():
    group_ids = np.repeat(np.arange(12), 100)
    shares = 0.2 + 0.04 * (group_ids % 4) + np.random.default_rng(0).normal(0, 0.01, len(group_ids))
    theta = np.column_stack([shares, 1 - shares])
    trends = find_trends([theta], group_ids, np.arange(len(theta)), (12, 2), 12, [group_ids // 4])
    [trend] = [trend for trend in trends.significant[1] if trend.topic == 0]
    assert (trend.start, trend.change) == pytest.approx((0.2, 0.12), abs=0.01)
