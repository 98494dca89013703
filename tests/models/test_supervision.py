"""Label columns, codebooks and refits."""

from itertools import pairwise

import numpy as np
import pytest
from pydantic import ValidationError

from tests.support.synthetic import train_model
from topicd.models.adaptation.merging import map_merged_ids, merge_topics
from topicd.models.analysis.uncertainty import compute_uncertainty
from topicd.models.codebook import parse_labels
from topicd.models.document import Document
from topicd.models.errors import InvalidInputError
from topicd.models.fitted.serialization import deserialize_model, serialize_model
from topicd.models.options import TrainingOptions
from topicd.models.supervision.evaluation import Evaluation, cross_validate
from topicd.models.text.hashed_wording import select_wording
from topicd.models.training.refit import refit

FAST_OPTIONS = {"context": "static", "vector_epochs": 1}
NAMES = ["Astronomy", "Cooking", "Football", "Loans", "Medicine"]


def train_on_labels(texts, cells, **options):
    return train_model(texts, columns={"kind": cells}, label_column="kind", **FAST_OPTIONS | options)


def infer_labels(model, texts):
    scores = model.infer([Document(text) for text in texts])
    return [[model.topics[tag.topic].label for tag in tags] for tags in scores.topics]


def infer_classes(model, corpus):
    return [labels[0] for labels in infer_labels(model, [" ".join(words) for words in corpus.words])]


def reload_model(model):
    return deserialize_model(serialize_model(model), model.encoders)


def select_classes(corpus, *classes):
    pairs = [(text, NAMES[label]) for text, label in zip(corpus.texts, corpus.labels, strict=True) if label in classes]
    return [text for text, _ in pairs], [name for _, name in pairs]


def run_refit(model, texts, corrections):
    documents = [Document(text) for text in texts]
    return refit(model, documents, model.infer(documents).vectors, corrections, report=lambda *_: None)


@pytest.fixture(scope="module")
def supervised(synthetic_corpus):
    return train_on_labels(*select_classes(synthetic_corpus, 0, 1, 2, 3)).model


def test_labels_unify_case_and_outer_spaces():
    labels = parse_labels(["Fee", " fee ; Card", "Fee;fee", "", None, " ; "], ";")
    assert labels == (["Fee", "Card"], [(0,), (0, 1), (0,), (), (), ()])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([""] * 20, "blank"),
        (["a", "A "] * 10, "single label"),
        ([str(number) for number in range(20)], "most are unique"),
        ([str(number) for number in range(1001)] * 3, "more than 1,000"),
        (["a", "b" * 201] * 10, "201 characters"),
    ],
)
def test_unusable_label_column_is_refused(cells, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_labels(cells, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"codebook": [{"label": "Fee"}, {"label": " fee"}]}, "same label"),
        ({"codebook": [{"label": " "}]}, "at least 1 character"),
        ({"codebook": [{"label": name} for name in NAMES], "topics": 4}, "exceed topics=4"),
        ({"label_column": "kind", "seed_topic": ["fee"]}, "seed_topic"),
        ({"label_column": "kind", "granularity": "fine"}, "granularity"),
        ({"label_column": "kind", "unit": "clause"}, "unit=clause"),
        ({"label_column": "kind", "ignore_column": ["Kind"]}, "both label_column and ignore_column"),
    ],
)
def test_conflicting_options_are_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        TrainingOptions(**options)


def test_label_column_defines_topics_that_survive_serialization(supervised, synthetic_corpus):
    model, documents = reload_model(supervised), [Document(text) for text in synthetic_corpus.texts[:20]]
    assert (
        [topic.label for topic in model.topics] == infer_classes_of_known_topics(model, synthetic_corpus) == NAMES[:4]
    )
    assert model.topics[0].words[0].word in synthetic_corpus.words[0]
    np.testing.assert_array_equal(model.infer(documents).theta, supervised.infer(documents).theta)
    evaluation = model.manifest.metrics["evaluation"]
    assert evaluation["held_out"] == 320
    assert evaluation["accuracy"] > 0.95


def infer_classes_of_known_topics(model, corpus):
    return infer_classes(model, corpus._replace(words=corpus.words[: len(model.topics)]))


def test_evaluation_of_random_labels_is_at_chance_despite_duplicates(synthetic_corpus):
    cells = np.random.default_rng(0).choice(["a", "b"], 200).tolist()
    texts = [f"{text} code{copy}x{row}" for copy in range(3) for row, text in enumerate(synthetic_corpus.texts[:200])]
    assert train_on_labels(texts, 3 * cells).model.manifest.metrics["evaluation"]["accuracy"] < 0.62


@pytest.mark.parametrize("seed", range(3))
def test_few_labels_are_propagated_and_other_topics_are_discovered(synthetic_corpus, seed):
    cells = [NAMES[label] if row < 15 and label < 3 else "" for row, label in enumerate(synthetic_corpus.labels)]
    model, scores, *_ = train_on_labels(synthetic_corpus.texts, cells, topics=5, seed=seed)
    classes = infer_classes(model, synthetic_corpus)
    assert classes[:3] == NAMES[:3]
    assert len(set(classes)) == 5
    assert np.mean([model.topics[t].label for t in scores.theta.argmax(axis=1)] == np.array(classes * 80)) > 0.95


def test_several_labels_per_cell_give_several_tags(synthetic_corpus):
    texts, names = select_classes(synthetic_corpus, 0, 1, 2, 3, 4)
    pairs = [(first, second) for first, second in np.random.default_rng(0).integers(400, size=(300, 2))]
    texts += [f"{texts[first]} {texts[second]}" for first, second in pairs]
    names += [f"{names[first]}|{names[second]}" for first, second in pairs]
    model = reload_model(train_on_labels(texts, names, label_separator="|").model)
    words = synthetic_corpus.words
    mixed, single = infer_labels(model, [" ".join(words[0] + words[3]), " ".join(words[1])])
    assert (sorted(mixed), single) == (["Astronomy", "Loans"], ["Cooking"])


def test_labelled_non_answers_and_a_class_of_one_document_keep_their_labels(synthetic_corpus):
    texts, names = select_classes(synthetic_corpus, 0, 1)
    extra = ["No", "Don't know", synthetic_corpus.texts[2]]
    model = train_on_labels([*texts, *extra], [*names, "No", "Unsure", "Rare"], context="full").model
    assert infer_labels(model, [*extra, ""]) == [["No"], ["Unsure"], ["Rare"], []]


@pytest.mark.parametrize("context", ["static", "full"])
def test_codebook_names_find_their_documents(synthetic_corpus, context):
    codebook = [{"label": name} for name in [*NAMES[::-1], "Don't know"]]
    codebook[0] |= {"description": "Illness and its treatment", "parent": "Health"}
    texts = [*synthetic_corpus.texts, "Not sure"]
    model = train_model(texts, codebook=codebook, **FAST_OPTIONS | {"context": context}).model
    assert [topic.label for topic in model.topics] == [entry["label"] for entry in codebook]
    assert (model.topics[0].description, model.topics[0].parent) == ("Illness and its treatment", "Health")
    assert infer_classes(model, synthetic_corpus) == NAMES
    assert infer_labels(model, ["Not sure"]) == [["Don't know"]]
    assert "evaluation" not in model.manifest.metrics
    merged = reload_model(merge_topics(model, map_merged_ids([[0, 1]], 6)))
    assert (merged.topics[0].label, merged.topics[0].parent) == ("Medicine", "Health")


@pytest.mark.parametrize("source", ["label_column", "codebook", "discovery"])
def test_update_adds_a_topic_to_a_merged_supervised_model(supervised, synthetic_corpus, source):
    base = merge_topics(supervised, map_merged_ids([[0, 1]], 4))
    texts, names = select_classes(synthetic_corpus, 1, 4)
    options = {
        "label_column": {"columns": {"kind": names}},
        "codebook": {"codebook": [{"label": "Medicine"}]},
        "discovery": {"topics": 4},
    }[source]
    model = reload_model(train_model(texts, base=base, vector_epochs=1, **options).model)
    new_label = model.topics[3].label if source == "discovery" else "Medicine"
    assert [topic.label for topic in model.topics] == ["Astronomy", "Football", "Loans", new_label]
    assert infer_classes(model, synthetic_corpus) == ["Astronomy", "Astronomy", "Football", "Loans", new_label]
    assert model.manifest.metrics["evaluation"]["inherited"]


def test_codebook_adds_a_topic_to_an_unsupervised_model(synthetic_corpus):
    base = train_model(select_classes(synthetic_corpus, 0, 1, 2, 3)[0], topics=4, steps=60, **FAST_OPTIONS).model
    update = train_model(synthetic_corpus.texts, base=base, codebook=[{"label": "Medicine"}], vector_epochs=1)
    model = reload_model(update.model)
    assert len(model.topics) == 5
    assert infer_classes(model, synthetic_corpus)[4] == "Medicine"
    documents = [Document(" ".join(words)) for words in synthetic_corpus.words[:4]]
    assert model.infer(documents).topic == base.infer(documents).topic


@pytest.mark.parametrize("trained", ["static", "lda"], indirect=True)
def test_refit_learns_corrections_and_keeps_the_topics(trained, synthetic_corpus):
    base = merge_topics(trained.model, map_merged_ids([[0, 1]], 5))
    texts = [*synthetic_corpus.texts, "Not sure"]
    before = base.infer([Document(text) for text in texts])
    first, second = before.theta[:2].argmax(axis=1).tolist()
    corrections = {0: [(first + 1) % 4], 1: [second, (second + 1) % 4], 2: [], 400: [3]}
    model, scores, *_ = run_refit(base, texts, corrections)
    assert [(t.key, t.label) for t in model.topics] == [(t.key, t.label) for t in base.topics]
    inferred = reload_model(model).infer([Document(text) for text in [*texts, f"{texts[0]} today"]])
    for row, expected in [*corrections.items(), (401, corrections[0])]:
        assert {tag.topic for tag in inferred.topics[row]} == set(expected)
    np.testing.assert_allclose(scores.theta, inferred.theta[:-1], atol=0.01)
    assert np.mean(scores.theta.argmax(axis=1) == before.theta.argmax(axis=1)) > 0.9


def test_refit_of_clauses_divides_a_correction_among_them(synthetic_corpus):
    words = [text.split()[:8] for text in synthetic_corpus.texts]
    texts = [f"{' '.join(first)}, {' '.join(second)}" for first, second in pairwise(words)]
    model = train_model(texts, unit="clause", codebook=[{"label": name} for name in NAMES], **FAST_OPTIONS).model
    assert {tag.topic for tag in run_refit(model, texts, {0: [0, 3]}).scores.topics[0]} == {0, 3}


def test_refit_keeps_the_evaluation_and_refuses_an_unknown_topic(supervised, synthetic_corpus):
    evaluation = run_refit(supervised, synthetic_corpus.texts, {0: [1]}).model.manifest.metrics["evaluation"]
    assert evaluation == supervised.manifest.metrics["evaluation"] | {"inherited": True}
    with pytest.raises(InvalidInputError, match="no topic 4"):
        run_refit(supervised, synthetic_corpus.texts, {0: [4]})


def test_wording_of_two_documents_is_not_selected(supervised):
    preprocessor = supervised.vocabulary.preprocessor
    tokens = preprocessor.tokenize(map(Document, ["fee secret", "fee secret", "fee"]))
    rows = np.arange(3)
    assert len(select_wording(tokens, rows, rows, preprocessor, 10)) == 2  # "fee", and "fee" at the start
    assert len(select_wording(tokens, rows, np.array([0, 0, 1]), preprocessor, 10)) == 0  # clauses of two documents


def test_long_texts_are_told_apart_by_word_order(synthetic_corpus):
    endings = {"Refund": "bank owes customer", "Debt": "customer owes bank"}
    cells = np.random.default_rng(0).choice(list(endings), len(synthetic_corpus.texts)).tolist()
    texts = [f"{text} {text} {endings[cell]}" for text, cell in zip(synthetic_corpus.texts, cells, strict=True)]
    model = train_on_labels(texts[40:], cells[40:], boilerplate="keep").model
    theta = model.infer([Document(text) for text in texts[:40]]).theta
    assert not model.vocabulary.preprocessor.tokenize(map(Document, texts)).has_short_texts
    assert [model.topics[topic].label for topic in theta.argmax(axis=1)] == cells[:40]


def test_merged_evaluation_equals_that_of_merged_predictions():
    labels, predictions = np.random.default_rng(0).integers(4, size=(2, 100))
    new_ids, identity = np.array([0, 1, 0, 2]), np.eye(4)
    evaluation = Evaluation.from_scores(identity[labels] > 0, identity[predictions], is_multilabel=False)
    expected = Evaluation.from_scores(
        identity[new_ids[labels]] > 0, identity[new_ids[predictions]], is_multilabel=False
    )
    merged = evaluation.merge_topics(new_ids.tolist())
    assert evaluation.accuracy == pytest.approx(np.mean(labels == predictions))
    assert (merged.accuracy, merged.topics) == (expected.accuracy, expected.topics)


def test_cross_validation_holds_out_a_group_together():
    groups, folds = np.arange(60) // 3, []
    rows, _ = cross_validate(np.ones((60, 1)), groups, lambda rows: folds.append(rows) or np.ones((len(rows), 1)))
    assert sorted(rows) == list(range(60))
    assert sum(len(set(groups[fold])) for fold in folds) == 20


def test_uncertainty_alternates_between_confused_pairs_and_skips_non_answers():
    rows = [[0.5, 0.48, 0.01, 0.01], [0.01, 0.01, 0.55, 0.43], [0.98, 0, 0.02, 0], [0.25] * 4]
    theta, novelty = np.repeat(rows, 10, axis=0), np.repeat([0.2, 0.2, 0.2, 1], 10)
    groups = (np.argsort(-compute_uncertainty(theta, novelty)) // 10).tolist()
    assert (groups[:4], groups[-10:]) == ([0, 1, 0, 1], [3] * 10)
