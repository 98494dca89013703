import numpy as np
import pytest
from scipy.sparse import csr_array

from topicd.models.analysis.drivers import find_drivers
from topicd.models.topics.tag_matrix import TagMatrix

SIZES = [8, 20, 50, 150, 300, 600]
FIRST_TOPICS = np.repeat(np.arange(len(SIZES)), SIZES)
RUN_COUNT = 400
DISTRIBUTIONS = {
    "normal": (lambda random, size: random.normal(size=size), 0),
    "skewed rating": (lambda random, size: random.choice(5, size, p=[0.08, 0.04, 0.06, 0.17, 0.65]) + 1.0, 4.27),
    "rare outcome": (lambda random, size: random.binomial(1, 0.03, size).astype(float), 0.03),
    "lognormal": (lambda random, size: random.lognormal(size=size), np.exp(0.5)),
}


def fit_drivers(indicators, target, text_ids=None):
    tags = TagMatrix(csr_array(indicators.astype(np.int16)))
    return find_drivers(tags, target, np.arange(len(target)) if text_ids is None else text_ids)


def create_indicators(random, second_topic_rate):
    indicators = np.eye(len(SIZES), dtype=bool)[FIRST_TOPICS]
    has_second = random.random(len(indicators)) < second_topic_rate
    indicators[has_second, random.permutation(FIRST_TOPICS)[has_second]] = True
    return indicators


@pytest.mark.parametrize("second_topic_rate", [0.002, 0.3])
@pytest.mark.parametrize(("draw", "mean"), DISTRIBUTIONS.values(), ids=DISTRIBUTIONS)
def test_intervals_cover_the_truth_and_unrelated_target_has_no_driver(draw, mean, second_topic_rate):
    random = np.random.default_rng(0)
    indicators = create_indicators(random, second_topic_rate)
    runs = [fit_drivers(indicators, draw(random, len(indicators))) for _ in range(RUN_COUNT)]
    for coverage in (
        np.mean([((run.means.low <= mean) & (mean <= run.means.high))[:-1] for run in runs], axis=0),
        np.mean([(run.effects.low <= 0) & (run.effects.high >= 0) for run in runs], axis=0),
    ):
        assert coverage.min() >= 0.89 and 0.93 <= coverage.mean() <= 0.99
    assert np.mean([run.is_significant.any() for run in runs]) < 0.06


def test_effect_with_one_topic_per_document_is_difference_from_other_documents():
    random = np.random.default_rng(0)
    indicators = create_indicators(random, 0)
    target = random.normal(4, 0.5, len(indicators)) - 2 * indicators[:, 4]
    drivers = fit_drivers(indicators, target)
    assert np.allclose(drivers.effects.value, [target[mask].mean() - target[~mask].mean() for mask in indicators.T])
    assert np.flatnonzero(drivers.is_significant).tolist() == [4]  # The others' positive effects only mirror it.
    indicators[0, 1] = True  # One document with two topics makes the design full rank.
    assert np.allclose(fit_drivers(indicators, target).effects.value[2:], drivers.effects.value[2:], atol=0.05)


def test_topic_that_accompanies_a_driver_has_low_value_but_no_effect():
    random = np.random.default_rng(0)
    indicators = random.random((5000, 20)) < 0.1
    indicators[:, 1] = np.where(indicators[:, 0], random.random(5000) < 0.7, random.random(5000) < 0.03)
    drivers = fit_drivers(indicators, random.normal(4, 1, 5000) - 2 * indicators[:, 0])
    assert drivers.means.high[1] < 3 and abs(drivers.effects.value[1]) < 0.25
    assert drivers.effects.low[0] < -2 < drivers.effects.high[0]
    assert np.flatnonzero(drivers.is_significant).tolist() == [0]


def test_inseparable_and_absent_topics_have_no_effect():
    indicators = np.eye(5, dtype=bool)[np.arange(90) % 3]
    indicators[:, 3] = indicators[:, 2]
    target = np.random.default_rng(0).normal(size=90)
    drivers = fit_drivers(indicators, target)
    assert np.isnan(drivers.effects.value).tolist() == [False, False, True, True, True]
    assert np.isnan(drivers.means.value).tolist() == [False, False, False, False, True, True]
    for degenerate in (np.zeros_like(indicators), np.eye(5, dtype=bool)[np.zeros(90, int)]):
        assert np.isnan(fit_drivers(degenerate, target).effects.value).all()


def test_copies_of_a_record_do_not_narrow_intervals():
    random = np.random.default_rng(0)
    indicators, target = create_indicators(random, 0), random.normal(size=len(FIRST_TOPICS))
    rows = np.tile(np.arange(len(target)), 5)
    original, copied = fit_drivers(indicators, target), fit_drivers(indicators[rows], target[rows], rows)
    assert np.allclose(copied.means.low, original.means.low, equal_nan=True)
    assert np.allclose(copied.effects.low, original.effects.low, atol=0.01)
