"""A document's list of tags, in the latent topics or after a merge."""

from collections.abc import Iterable
from itertools import chain

from topicd.models.arrays import Array
from topicd.models.results import Inference, Tag

SCORE_DECIMALS = 4


def combine_tags(tags: Iterable[Tag], theta: Array) -> list[Tag]:
    """Return one tag per topic in descending order of `theta`, whose largest topic is always the first."""
    groups: dict[int, list[Tag]] = {}
    for tag in tags:
        groups.setdefault(tag.topic, []).append(tag)
    if groups and (dominant := int(theta.argmax())) not in groups:
        # It is the runner-up of several segments, or a merge of runners-up, so it replaces the weakest tag.
        groups[dominant] = [tag._replace(score=0) for tag in groups.pop(min(groups, key=theta.__getitem__))]
    shares: dict[int, float] = {topic: theta.item(topic) for topic in sorted(groups)}
    combined = []
    for topic in sorted(shares, key=shares.__getitem__, reverse=True):  # The sort is stable, so ties are in id order.
        _, scores, span_lists = zip(*groups[topic], strict=True)
        score = round(min(max(shares[topic], *scores), 1.0), SCORE_DECIMALS)
        combined.append(Tag(topic, score, sorted(chain.from_iterable(span_lists))))
    return combined


def merge_scores(scores: Inference, merge_matrix: Array) -> Inference:
    """Return `scores` with θ multiplied by `merge_matrix`, and with the tags in the merged topics."""
    if merge_matrix.shape[0] == merge_matrix.shape[1]:
        return scores
    theta, new_ids = scores.theta @ merge_matrix, merge_matrix.argmax(axis=1).tolist()
    renumbered = ([tag._replace(topic=new_ids[tag.topic]) for tag in tags] for tags in scores.topics)
    return scores._replace(theta=theta, topics=list(map(combine_tags, renumbered, theta, strict=True)))
