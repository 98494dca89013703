import textwrap

import numpy as np
import pytest

from tests.support.synthetic import create_synthetic_corpus, train_model
from topicd.models.document import Document
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.fitted.serialization import load_stored_model, serialize_model
from topicd.models.options import TrainingOptions
from topicd.models.text.corpus import read_corpus

NOTICES = [
    "This message is confidential and meant for its addressee alone. If it reached you in error, tell the sender and "
    "destroy every copy. Our mortgage and loan offers are subject to credit checks by the bank.",
    "We scan all attachments, but accept no liability for a virus, and advise that a doctor or nurse at your clinic "
    "confirms any diagnosis. Registered office: 12 Harbour Street, Zanzibar.",
]


def append_notices(texts):
    """Return `texts` with a notice after a blank line, on the same line, or wrapped at some width."""
    layouts = [lambda n: f"\n\n{n}", lambda n: f" {n}", lambda n: "\n" + textwrap.fill(n, 50), lambda n: ""]
    return [text + layouts[index % 4](NOTICES[index % 3 % 2]) for index, text in enumerate(texts)]


def read_texts(texts, **options):
    return read_corpus(map(Document, texts), TrainingOptions(**options))


def test_repeated_notices_are_removed_and_reported(synthetic_corpus):
    clean, noisy = read_texts(synthetic_corpus.texts), read_texts(append_notices(synthetic_corpus.texts))
    assert sorted(noisy.vocabulary.words) == sorted(clean.vocabulary.words)
    assert np.array_equal(noisy.stream.lengths, clean.stream.lengths)
    assert noisy.boilerplate_report["documents_with_repeats"] == 300
    assert noisy.boilerplate_report["repeats"][0]["begins"].startswith("this message is confidential")
    assert "confidential" in read_texts(append_notices(synthetic_corpus.texts), boilerplate="keep").vocabulary.words


@pytest.mark.parametrize("context", ["static", "full"])
def test_stored_model_ignores_notices_without_storing_their_text(context):
    texts = create_synthetic_corpus(document_count=100).texts
    files = serialize_model(
        train_model(append_notices(texts), topics=5, context=context, steps=60, vector_epochs=1).model
    )
    assert not any(b"zanzibar" in content.lower() for content in files.values())
    variants = [texts[0], f"{texts[0]}\n{NOTICES[0]}", f"{NOTICES[1].upper()} {texts[0]}", NOTICES[0]]
    inference = load_stored_model(files, EncoderRegistry()).infer([Document(text) for text in variants])
    np.testing.assert_allclose(inference.theta[1:3], inference.theta[[0, 0]], atol=1e-5)
    assert inference.topic[3] is None


def test_repeated_short_line_is_removed_unless_it_is_the_title(synthetic_corpus):
    corpus = read_texts(
        f"Urgent request\n{text}" + "\nAcme helpdesk team" * (n % 2)
        for n, text in enumerate(synthetic_corpus.texts[:90])
    )
    assert {"urgent", "acme"} & set(corpus.vocabulary.words) == {"urgent"}


def test_template_that_fills_its_documents_is_not_boilerplate(synthetic_corpus):
    hosts = synthetic_corpus.words[0]
    alerts = [f"Disk usage is above the agreed threshold and will soon fill the volume of {host}" for host in hosts]
    assert "disk" in read_texts(append_notices([*alerts, *synthetic_corpus.texts])).vocabulary.words


def test_templated_tickets_keep_their_sentences_and_lose_notices(synthetic_corpus):
    generator = np.random.default_rng(0)
    sentences = [" ".join(text.split()[:12]) + "." for text in synthetic_corpus.texts[:100]]
    tickets = [" ".join(generator.choice(sentences, 3)) for _ in range(600)]
    corpus = read_texts(append_notices(tickets))
    assert "confidential" not in corpus.vocabulary.words
    assert corpus.stream.lengths.mean() > 0.95 * 36
