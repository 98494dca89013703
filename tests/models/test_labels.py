"""Labels and descriptions, from documents with known topics."""

from itertools import product

import numpy as np
import pytest

from topicd.models.document import Document
from topicd.models.labels.derivation import (
    add_missing_texts,
    derive_group_label,
    derive_word_label,
    is_label_stale,
)
from topicd.models.labels.labeling import LabelEmbeddings, label_topics
from topicd.models.options import TrainingOptions
from topicd.models.results import Topic, WeightedWord
from topicd.models.text.corpus import read_corpus

OPENINGS = ["Hello", "Please", "Well", "Thanks", "Okay"]
ENDINGS = ["again", "now", "here", "already"]


def build_topic(topic_id, words=(), phrases=None, label="", **fields):
    return Topic(
        id=topic_id,
        key=str(topic_id),
        label=label,
        share=0.1,
        documents=1,
        coherence=0,
        words=[WeightedWord(word=word, weight=1) for word in words],
        phrases=[WeightedWord(word=text, weight=weight) for text, weight in (phrases or {}).items()],
        **fields,
    )


def vary_texts(*sentences):
    return [f"{opening}, {sentence} {ending}." for sentence, opening, ending in product(sentences, OPENINGS, ENDINGS)]


def label_groups(*groups, **options):
    """Return the topics of a corpus in which each of `groups` has one topic's texts."""
    documents = [text if isinstance(text, Document) else Document(text) for group in groups for text in group]
    vocabulary = read_corpus(documents, TrainingOptions(boilerplate="keep", **options)).vocabulary
    assignments = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    topics = [build_topic(index) for index in range(len(groups))]
    return label_topics(topics, documents, vocabulary, assignments, LabelEmbeddings())


BANK_GROUPS = [
    vary_texts("can I change my PIN", "how do I change the PIN", "I want to change a PIN"),
    vary_texts("my transfer was declined", "why has the transfer been declined", "a transfer is declined"),
    vary_texts("what is the exchange rate", "I have an exchange rate", "is that your exchange rate"),
    vary_texts("where is the nearest ATM", "is there an ATM", "I was at the ATM"),
    vary_texts("how long does a refund take", "how long will the refund take", "it can take long for a refund"),
]


def test_labels_are_complete_phrases_in_sentence_case():
    labels = [topic.label for topic in label_groups(*BANK_GROUPS)]
    assert labels[:3] == ["Change PIN", "Transfer declined", "Exchange rate"]
    assert labels[3] in ("ATM", "Nearest ATM") and labels[4] == "Refund"


def test_two_subjects_of_one_topic_are_joined():
    mixed = vary_texts("what is the price", "is that the price") + vary_texts("what about the portion")
    assert label_groups(mixed, *BANK_GROUPS)[0].label == "Price and portion"


@pytest.mark.parametrize(
    "sentence",
    [
        "what about the days",
        "it is about 5 miles, or about the miles, or 20 miles",
        "what about the issue",
        "see the Section 609",
        "I can ride, you can ride, what about the ride",
        "it is faulty, it was faulty, it was so faulty, what about the faulty",
        "it was removed from the report, so it is gone",
    ],
)
def test_list_omits_units_vague_nouns_verbs_adjectives_and_predicates(sentence):
    mixed = vary_texts("what is the price", "is that the price") + vary_texts(sentence)
    assert label_groups(mixed, *BANK_GROUPS)[0].label in ("Price", "Price and report")


def test_vague_noun_is_kept_with_its_modifier():
    group = vary_texts("what about my vacation days", "where are the vacation days")
    assert label_groups(group, *BANK_GROUPS)[0].label == "Vacation days"


def test_list_omits_phrase_that_is_much_commoner_in_another_topic():
    mixed = vary_texts("what is the price", "is that the price") + vary_texts("what about the portion")[:17]
    assert label_groups(mixed, *BANK_GROUPS)[0].label == "Price and portion"
    assert label_groups(mixed, vary_texts("is that my portion size"), *BANK_GROUPS)[0].label == "Price"


def test_texts_omit_ignored_words_and_wording_of_few_documents():
    rare = [f"{opening}, my invoice is from Zelda Quimby." for opening in OPENINGS[:4]] * 10
    group = [*vary_texts("where is my Acme invoice", "is there an Acme invoice"), *rare]
    topic = label_groups(group, *BANK_GROUPS, stop_words=["acme"])[0]
    assert topic.label == "Invoice"
    assert not any(word in topic.model_dump_json().lower() for word in ("acme", "zelda", "quimby"))


def test_german_labels_keep_the_case_of_nouns():
    endings = ["heute", "jetzt", "wieder", "schon", "nicht", "auch", "noch", "immer"]
    nouns = [
        ["Rechnung", "Mahnung"],
        ["Lieferung"],
        ["Passwort"],
        *([noun] for noun in str.split("Preis Farbe Akku Kabel")),
    ]
    verbs = ["stört", "ärgert", "wundert"]
    groups = [[f"Die {n} {v} mich {e}." for n, v, e in product(group, verbs, endings)] for group in nouns]
    topics = label_groups(*groups, language="de")
    assert sorted(topics[0].label.split(" und ")) == ["Mahnung", "Rechnung"] and topics[1].label == "Lieferung"
    assert topics[1].description.startswith("Häufige Themen: Lieferung")


def test_unspaced_script_is_joined_without_spaces():
    cities, days = ["北京", "上海", "广州", "深圳"], ["周一", "周二", "周三", "周四"]
    groups = [
        [f"{city},{subject},{day}" for city, day in product(cities, days)] for subject in ("手机电池", "足球比赛")
    ]
    assert [topic.label for topic in label_groups(*groups)] == ["手机电池", "足球比赛"]


def test_pretokenized_documents_are_labeled_by_their_tokens():
    fillers = [f"filler{letter}" for letter in "abcdefghijkl"]
    groups = [[Document("", [subject, filler]) for filler in fillers] for subject in ("new_york", "paris")]
    assert [topic.label for topic in label_groups(*groups)] == ["New_york", "Paris"]


def test_topics_without_documents_get_unique_labels():
    labels = [topic.label for topic in label_groups(*BANK_GROUPS, [], [])[-2:]]
    assert labels == ["(no distinctive words)", "(no distinctive words) (2)"]


def test_word_labels_are_unique_for_identical_top_words():
    topics = [build_topic(index, ["encrypted", "encryption", "key", "chip"]) for index in range(12)]
    for topic in topics:
        topics[topic.id] = topic.model_copy(update={"label": derive_word_label(topic, topics, "en")})
    assert topics[0].label == "Encrypted and key" and len({topic.label for topic in topics}) == 12


def test_topic_of_format_1_keeps_its_label_and_gets_a_description():
    stored = [
        build_topic(0, ["orbit", "launch"], label="orbit, launch"),
        build_topic(1, ["oven"], label="Mine", edited=True),
    ]
    first, second = add_missing_texts(stored, "en")
    assert (first.label, first.description) == ("orbit, launch", "Common themes: orbit and launch.")
    assert (second.label, second.generated.label) == ("Mine", "Oven")


@pytest.mark.parametrize(
    ("label", "new_words", "removed_words", "expected"),
    [
        ("Lost card", ["lost", "wallet"], set(), False),
        ("Lost card", ["stolen", "wallet"], set(), True),
        ("Lost card", ["lost", "stolen"], {"card"}, True),
        ("former, words", ["lost", "stolen"], set(), True),
    ],
)
def test_label_is_stale_once_it_names_a_lost_word(label, new_words, removed_words, expected):
    vocabulary = read_corpus([Document(text) for group in BANK_GROUPS for text in group], TrainingOptions()).vocabulary
    old, new = build_topic(0, ["lost", "stolen"], label=label), build_topic(0, new_words)
    assert is_label_stale(old, new.words, removed_words, vocabulary) == expected


def test_group_is_named_by_a_shared_phrase_or_by_a_list():
    lost, expired = (build_topic(0, phrases={f"{state} card": 0.5, "card": 0.95}) for state in ("lost", "expired"))
    rate = build_topic(2, phrases={"exchange rate": 0.9})
    assert derive_group_label([lost, expired], "en", set()) == "Card"
    assert derive_group_label([lost, expired, rate], "en", set()) == "Card and exchange rate"
