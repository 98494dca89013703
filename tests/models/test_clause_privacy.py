"""With `unit=clause`, the minimum counts that protect a model's files count documents."""

from itertools import combinations

import numpy as np
import pytest

from tests.support.synthetic import train_model
from topicd.models.arrays import normalize_rows
from topicd.models.document import Document
from topicd.models.fitted.novelty import NoveltyScale
from topicd.models.groups import DocumentGroups
from topicd.models.options import TrainingOptions
from topicd.models.results import Inference
from topicd.models.text.corpus import read_corpus
from topicd.models.training.units import ClauseSplitter

NOUNS = ["pasta", "salad", "soup", "bread", "waiter", "table", "price", "wine", "dessert", "coffee", "terrace", "music"]
ADJECTIVES = ["fresh", "cold", "slow", "cheap", "noisy", "lovely", "salty", "warm"]
SUFFIXES = [f"{first} {second}" for first, second in combinations(NOUNS, 2)][:24]


def create_reviews():
    generator = np.random.default_rng(0)
    return [
        ", ".join(f"the {generator.choice(NOUNS)} was {generator.choice(ADJECTIVES)}" for _ in range(3))
        for _ in range(60)
    ]


def read_clause_vocabulary(texts, columns=None, **options):
    documents, options = [*map(Document, texts)], TrainingOptions(unit="clause", language="en", **options)
    corpus = read_corpus(documents, options, None, columns)
    return ClauseSplitter(documents, corpus).read_clauses(options, None)[1].vocabulary


def test_wording_of_one_document_is_not_in_the_model():
    # Other documents have both words of "velvet walrus", so only the minimum for phrases excludes it.
    texts = [*create_reviews(), "the velvet was warm", "the velvet was cold", "the walrus was slow", "a noisy walrus"]
    texts.append(", ".join(f"the velvet walrus with zorblat {suffix}" for suffix in SUFFIXES))
    model = train_model(texts, unit="clause", topics=3, context="static", steps=60, vector_epochs=1).model
    assert {"velvet", "walrus"} <= set(model.vocabulary.words)
    stored = "\n".join([*model.vocabulary.terms, *model.segmenter.words, *(t.model_dump_json() for t in model.topics)])
    assert "zorblat" not in stored.lower()
    assert "velvet walrus" not in stored.lower()
    assert not any("walrus" in phrase.word.lower() for topic in model.topics for phrase in topic.phrases)


@pytest.mark.parametrize(
    ("document_count", "has_word", "has_phrase"), [(1, False, False), (4, True, False), (5, True, True)]
)
def test_vocabulary_minimums_count_documents(document_count, has_word, has_phrase):
    clauses = [f"the velvet walrus of the {suffix}" for suffix in SUFFIXES]
    texts = [", ".join(clauses[start::document_count]) for start in range(document_count)]
    vocabulary = read_clause_vocabulary([*create_reviews(), *texts], boilerplate="keep")
    assert ("walrus" in vocabulary.words) == has_word
    assert ("velvet walrus" in vocabulary.phrases) == has_phrase


def test_passage_of_one_document_is_not_boilerplate():
    passage = "zorblat velvet walrus lives near the old harbor gate seven"
    text = ". ".join(f"{passage} {suffix} {' '.join(reversed(suffix.split()))}" for suffix in SUFFIXES)
    preprocessor = read_clause_vocabulary([*create_reviews(), text]).preprocessor
    assert preprocessor.extract_prose(passage) == passage


def test_term_of_one_document_is_not_an_ignored_term():
    texts = [*create_reviews(), ", ".join(f"the zorblat {suffix}" for suffix in SUFFIXES)]
    columns = {"shop": ["north", "south"] * 30 + ["zorblat"]}
    assert not read_clause_vocabulary(texts, columns, ignore_column=["shop"]).preprocessor.column_terms.terms


def test_clauses_of_one_document_are_not_a_group():
    cells, parents = ["north"] * 5 + ["south"] * 6, np.array([0, 1, 2, 3, 4, *[5] * 6])
    assert DocumentGroups.from_cells(cells, parents).values == ["north"]


@pytest.mark.parametrize("private_parent", range(4))  # Some of these are held out, and the others are clustered.
def test_clauses_of_one_document_have_no_centroid(private_parent):
    parents = np.sort(np.append(np.arange(100), [private_parent] * 30))
    vectors = np.random.default_rng(0).normal(0, 0.02, (len(parents), 8)).astype(np.float32)
    vectors[np.arange(len(parents)), (parents == private_parent).astype(int)] = 1
    scores = Inference(np.full((len(parents), 2), 0.5), [], [], normalize_rows(vectors))
    scale = NoveltyScale.fit(scores, np.zeros(len(parents)), np.arange(len(parents)), parents, "full")
    assert scale.centroids[:, 1].max() < 0.5
