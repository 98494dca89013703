"""Handles, stop words and `ignore_column`: what a model does not read, and the warning about mirrored columns."""

import hashlib
import json
import random

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

from tests.support.synthetic import train_model
from topicd.models.context.group_projection import fit_group_projection
from topicd.models.document import Document
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.fitted.serialization import deserialize_model, serialize_model
from topicd.models.options import TrainingOptions
from topicd.models.text.corpus import read_corpus
from topicd.models.topics.mirroring import find_mirror_warnings

STOP_WORDS = ["Acme", "Bank of Ostrava", "flight", "华为"]


def read_vocabulary(texts, cells=None, base=None, **options):
    options |= {"ignore_column": ["brand"]} if cells else {}
    return read_corpus([*map(Document, texts)], TrainingOptions(**options), base, {"brand": cells}).vocabulary


def draw_cells(values, count):
    return random.Random(0).choices(values, k=count)


@pytest.fixture(scope="module")
def preprocessor(synthetic_corpus):
    texts = [f"{text} flights" for text in synthetic_corpus.texts[:50]]
    return read_vocabulary(texts, stop_words=STOP_WORDS).preprocessor


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@acme I lost my card", "I lost my card"),
        (".@acme_help, @bob: I lost my card", "I lost my card"),
        ("@acme - I lost my card. https://t.co/x1", "I lost my card."),
        ("I lost my card, @acme!", "I lost my card!"),
        ("I lost my card (ann@acme.test).", "I lost my card."),
        ("<p>ACME: I lost my Acme&#39;s card - #Acme</p>", "I lost my card"),
        ("Hi Acme, I lost it. Acme! Help", "Hi, I lost it. Help"),
        ("Is Bank of Ostrava out of flights? #BankOfOstrava", "Is out of?"),
        ("my Acme-branded card", "my branded card"),
        ("@acme .NET costs -5 @ 3pm :)", ".NET costs -5 @ 3pm :)"),
        ("华为，我的华为手机坏了", "我的手机坏了"),
        ("@acme", ""),
        ("- Unchanged , with the stop words ...", "- Unchanged , with the stop words ..."),
    ],
)
def test_prose_has_no_handle_address_or_user_stop_word(preprocessor, text, expected):
    assert preprocessor.extract_prose(text) == expected


def test_paper_preset_encodes_handles(synthetic_corpus):
    vocabulary = read_vocabulary(synthetic_corpus.texts[:50], preset="paper", stop_words=["lost"])
    assert vocabulary.preprocessor.extract_prose("@acme I lost it") == "@acme I lost it"


def test_ignored_column_removes_names_and_markers_but_no_ordinary_word(synthetic_corpus):
    mentions = {"American Airlines": "American Airlines' AA", "JetBlue": "Jet Blue", "Zentora, Inc.": "#Zentora's"}
    cells = draw_cells([*mentions, "chat", ""], 400)
    cells[:4], mentions["Rare"] = ["Rare"] * 4, "Rare"
    texts = [
        f"{text} {mentions.get(cell, '')} {'american chat' * (index % 3 == 0)}"
        for index, (text, cell) in enumerate(zip(synthetic_corpus.texts, cells, strict=True))
    ]
    vocabulary = read_vocabulary(texts, cells)
    preprocessor, text = vocabulary.preprocessor, "#AmericanAirlines: an American chat on American Airlines' moon, AA"

    assert preprocessor.column_terms.terms == {"american airlines", "aa", "jet blue", "zentora"}
    assert {"airlines", "aa", "jet", "zentora"}.isdisjoint(vocabulary.words)
    assert preprocessor.extract_prose(text) == "an American chat on moon"
    assert [text[start:end] for _, start, end in preprocessor.find_spans(text)] == [
        "an",
        "American",
        "chat",
        "on",
        "moon",
    ]
    word_ids = vocabulary.vectorize([Document(text)]).stream.ids
    assert [vocabulary.words[word_id] for word_id in word_ids] == ["american", "chat", "moon"]


def test_ordinary_word_of_a_name_is_kept_although_its_group_uses_it_more(synthetic_corpus):
    cells = ["Norvik Bank", "Zentora"] * 200
    texts = [
        f"{cells[index]} {text} {'bank' * (index % 2 == 0 or index % 10 == 1)}"
        for index, text in enumerate(synthetic_corpus.texts)
    ]
    assert read_vocabulary(texts, cells).preprocessor.column_terms.terms == {"norvik bank", "zentora"}


def test_ignored_column_keeps_seed_words_and_a_language(synthetic_corpus):
    cells = draw_cells(["Acme", "Zentora", "other"], 400)
    texts = [
        text.replace(" ", "ung ") if cell == "other" else f"{cell} {text}"
        for text, cell in zip(synthetic_corpus.texts, cells, strict=True)
    ]
    assert read_vocabulary(texts, cells, language="en", seed_topic=["acme"]).preprocessor.column_terms.terms == {
        "zentora"
    }


@pytest.mark.parametrize("values", [["Acme"], ["1", "2"], ["Acme", ""]])
def test_ignored_column_that_texts_do_not_reveal_removes_nothing(synthetic_corpus, values):
    assert not read_vocabulary(synthetic_corpus.texts, draw_cells(values, 400)).preprocessor.column_terms


def test_projection_removes_a_style_but_no_subject():
    rng, axes = np.random.default_rng(0), np.eye(20)
    subjects, styles = rng.integers(5, size=(2, 500))
    points = (axes[subjects] + axes[10 + styles] / 2 + rng.normal(0, 0.1, (500, 20))).astype(np.float32)
    correlated = np.where(rng.random(500) < 0.3, subjects, rng.integers(5, size=500))

    projected = points @ fit_group_projection(points, styles.astype(str).tolist())
    assert np.ptp([projected[styles == style].mean(axis=0) for style in range(5)], axis=0).max() < 1e-4
    for groups in (correlated, rng.integers(60, size=500)):
        assert (fit_group_projection(points, groups.astype(str).tolist()) == axes).all()


@pytest.fixture(scope="module")
def branded(synthetic_corpus):
    """Texts in which the brand outweighs the subject, and an LDA model that ignores it."""
    cells = draw_cells(["Acme", "Norvik Bank", "Zentora"], 400)
    texts = [text.replace(" ", f" {cell} ") for text, cell in zip(synthetic_corpus.texts, cells, strict=True)]
    options = {"method": "lda", "topics": 5, "steps": 100, "vector_epochs": 1, "boilerplate": "keep"}
    return texts, train_model(texts, columns={"brand": cells}, ignore_column=["brand"], **options)


def test_stored_model_ignores_the_column_without_its_cells(branded, synthetic_corpus):
    texts, trained = branded
    model = deserialize_model(serialize_model(trained.model), EncoderRegistry())
    theta, clean_theta = (model.infer([*map(Document, each)]).theta for each in (texts, synthetic_corpus.texts))

    np.testing.assert_allclose(theta, clean_theta, atol=1e-6)
    assert normalized_mutual_info_score(synthetic_corpus.labels, theta.argmax(axis=1)) > 0.8
    assert model.vocabulary.preprocessor.extract_prose("@bob Norvik Bank is my bank") == "is my bank"


def test_update_inherits_ignored_terms_and_adds_new_ones(branded, synthetic_corpus):
    base, cells = branded[1].model.vocabulary, draw_cells(["Acme", "Quillpay"], 400)
    texts = [f"{cell} {text}" for text, cell in zip(synthetic_corpus.texts, cells, strict=True)]
    inherited = base.preprocessor.column_terms.terms

    assert read_vocabulary(texts, base=base).preprocessor.column_terms.terms == inherited
    assert read_vocabulary(texts, cells, base).preprocessor.column_terms.terms == inherited | {"quillpay"}


def test_model_stored_without_prose_filter_keeps_its_encoder_text_in_an_update(branded, synthetic_corpus):
    files = serialize_model(branded[1].model)
    topics, manifest = json.loads(files["topics.json"]), json.loads(files["manifest.json"])
    del topics["filters_prose"], topics["stop_terms"], topics["column_terms"]
    files["topics.json"] = json.dumps(topics).encode()
    manifest["checksums"]["topics.json"] = hashlib.sha256(files["topics.json"]).hexdigest()
    base = deserialize_model(files | {"manifest.json": json.dumps(manifest).encode()}, EncoderRegistry()).vocabulary

    for vocabulary in (base, read_vocabulary(synthetic_corpus.texts, base=base, stop_words=["lost"])):
        assert vocabulary.preprocessor.extract_prose("@acme I lost it") == "@acme I lost it"


@pytest.mark.parametrize(
    ("value", "text", "is_warned"),
    [
        ("Zentora Air", "@zentoraair My bag is lost", True),
        ("ZENTORA, INC.", "I asked Zentora twice", True),
        ("Zentora", "i asked zentora twice", True),
        ("华为", "我的华为手机", True),
        ("Baggage", "My suitcase is lost", False),
        ("Mortgage", "I pay my mortgage", False),
        ("5", "It took 5 days", False),
    ],
)
def test_mirror_warning_needs_texts_that_name_the_value(value, text, is_warned):
    cells, texts = [value] * 30 + ["Other", "", "Third"] * 30, [text] * 30 + ["The seat is broken"] * 90
    topics = np.repeat([1, 0, 2, -1], [20, 40, 40, 20])
    warnings = list(find_mirror_warnings("sender", cells, topics, texts))

    assert [(each["column"], each["topics"]) for each in warnings] == [("sender", [1])] * is_warned
    assert all("ignore_column=sender" in each["detail"] and value not in each["detail"] for each in warnings)


def test_one_name_among_many_subjects_gets_no_mirror_warning():
    cells = [subject for subject in ["Visa", *"abcdefghi"] for _ in range(20)]
    texts = ["Is Visa accepted?"] * 20 + ["My seat is broken"] * 180
    assert not list(find_mirror_warnings("subject", cells, np.arange(200) // 20, texts))


def test_dominant_value_gets_no_mirror_warning():
    cells = ["Acme"] * 90 + ["Zentora"] * 10
    assert not list(find_mirror_warnings("sender", cells, np.arange(100) // 50, cells))
