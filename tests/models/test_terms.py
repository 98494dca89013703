import hashlib
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.test_text import tokenize_body
from tests.support.synthetic import train_model
from topicd.models.document import Document
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.fitted.serialization import deserialize_model, serialize_model
from topicd.models.fitted.validation import InvalidModelError
from topicd.models.options import TrainingOptions
from topicd.models.text.corpus import read_corpus
from topicd.models.text.tokenizer import SEPARATORS, TOKENIZER_VERSION, get_tokenizer

TERMS = ["C++", "C#", ".NET", "ASP.NET", "5G", "401k", "2FA", "3D", "R&D", "AT&T", "COVID-19", "GPT-4", "W-2"]


@pytest.mark.parametrize("template", ["{}", "({}),", '"{}".', "{}'s", "<b>{}</b>", "{}的"])
@pytest.mark.parametrize("spell", [str, str.lower, str.upper])
def test_term_is_one_word_in_any_case_and_punctuation(template, spell):
    assert [tokenize_body(template.format(spell(term))) for term in TERMS] == [[term.lower()] for term in TERMS]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C/C++ C++17 C#.NET 4G/5G 401(k)", "c++ c++ c# .net 4g 5g 401k"),
        ("R&amp;D AT&amp;T you&amp;me", "r&d at&t you me"),
        ("post-COVID-19-related Covid\u201119 SARS-CoV-2", "post covid-19 related covid-19 sars-cov-2"),
        ("支持5G网络和C++开发", "支持 5g 网络 c++ 开发"),
        ("2nd 80s 4MB 9pm 0EL $401k 3.5G 15G 5GB #3d i++ n-1 f#$%", ""),
        ("top-10 mid-80s JAN-19 error-42 ABC-123 AB-01 XX-12 GPT-3.5", "top mid jan error abc ab gpt"),
        ("example.net so...net ?id=1&a&b=2", "example net so net id"),
        ("c++@acme.test r&d@acme.test 5g@acme.test ann@asp.net ann [at] asp [dot] net https://acme.test/5G", ""),
        ("tel-55-5010-0199 5G5550100199 4111-1111-1111-5G C#5550100199", "tel c#"),
    ],
)
def test_terms_are_distinguished_from_numbers_codes_and_personal_data(text, expected):
    assert tokenize_body(text) == expected.split()


FRAGMENTS = [*TERMS, *" \n-.,'\"&+#@7aIя\xad\u0301", "5550100199", "网络", "에서", 'דו"ח', "ג'ל", "ـ"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join), st.sampled_from(["en", "tr"]))
def test_term_spans_are_disjoint_and_contain_no_personal_data(text, language):
    tokenizer = get_tokenizer([language])
    spans = list(tokenizer.split_spans(text))
    words = [token for token in tokenizer.split_tokens(text) if token not in SEPARATORS]
    assert [span.word for span in spans] == words
    assert [tokenizer.normalize_word(text[start:end]) for _, start, end in spans] == words
    offsets = [offset for span in spans for offset in span[1:]]
    assert offsets == sorted(offsets)
    assert not any("@" in word or "5550100" in word for word in words)


@pytest.mark.parametrize(
    ("options", "removed"),
    [
        ({"stop_words": ["flight"]}, "flight flights"),
        ({"stop_words": ["Flights", "new"]}, "flight flights"),
        ({"stop_words": ["flight"], "seed_topic": ["flights"]}, "flight"),
        ({"stop_words": ["@United", "C++"]}, "united c++"),
        ({"stop_words": ["covid"]}, "covid-19"),
    ],
)
def test_stop_word_removes_its_forms(synthetic_corpus, options, removed):
    words = ["flight", "flights", "united", "news", "c++", "covid-19"]
    documents = [Document(f"{text} {' '.join(words)}") for text in synthetic_corpus.texts[:50]]
    vocabulary = read_corpus(documents, TrainingOptions(boilerplate="keep", **options)).vocabulary
    assert {*words} - {*vocabulary.words} == {*removed.split()}


@pytest.fixture(scope="module")
def model(synthetic_corpus):
    texts = [f"{text} covid COVID-19 C++" if index % 3 else text for index, text in enumerate(synthetic_corpus.texts)]
    return train_model(texts, method="lda", topics=3, steps=20, vector_epochs=1).model


def reload_model(model, **fields):
    """Serialize and deserialize `model`, with `fields` replacing the `tokenizer_version` of topics.json."""
    files = serialize_model(model)
    topics, manifest = json.loads(files["topics.json"]), json.loads(files["manifest.json"])
    del topics["tokenizer_version"]
    files["topics.json"] = json.dumps(topics | fields).encode()
    manifest["checksums"]["topics.json"] = hashlib.sha256(files["topics.json"]).hexdigest()
    return deserialize_model(files | {"manifest.json": json.dumps(manifest).encode()}, EncoderRegistry())


def get_known_words(vocabulary, text):
    return [vocabulary.words[word_id] for word_id in vocabulary.vectorize([Document(text)]).stream.ids]


def test_model_keeps_its_tokenizer_version_when_stored_and_updated(model, synthetic_corpus):
    documents = [Document(f"{text} COVID-19") for text in synthetic_corpus.texts[:50]]
    unversioned = reload_model(model)
    for source, expected in ((model, ["covid-19", "c++"]), (unversioned, ["covid"])):
        stored = deserialize_model(serialize_model(source), EncoderRegistry())
        updated = read_corpus(documents, TrainingOptions(), stored.vocabulary).vocabulary
        assert get_known_words(stored.vocabulary, "COVID-19 C++") == expected
        assert get_known_words(updated, "COVID-19 C++") == expected
    plain = [*map(Document, synthetic_corpus.texts[:20])]
    np.testing.assert_array_equal(model.infer(plain).theta, unversioned.infer(plain).theta)


def test_unknown_tokenizer_version_is_rejected(model):
    with pytest.raises(InvalidModelError, match="tokenizer_version"):
        reload_model(model, tokenizer_version=TOKENIZER_VERSION + 1)


def test_version_1_has_no_terms_or_spelling_rules():
    spans = get_tokenizer(["tr"], version=1).split_spans("C++ 5G COVID-19 HIZLI Ankara'nın دَرْس 앱이 와이파이")
    assert [span.word for span in spans] == ["covid", "hizli", "ankara", "nın", "دَرْس", "앱이", "와이파"]
