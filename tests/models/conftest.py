import pytest

from tests.support.synthetic import create_synthetic_corpus, train_model


@pytest.fixture(scope="session")
def synthetic_corpus():
    return create_synthetic_corpus()


MODEL_VARIANTS = {
    "static": {"context": "static"},
    "full-cbow": {"context": "full", "vectors": "cbow"},
    "lda": {"method": "lda"},
    "lda-cbow": {"method": "lda", "vectors": "cbow"},
}


@pytest.fixture(scope="session", params=MODEL_VARIANTS)
def trained(request, synthetic_corpus):
    return train_model(synthetic_corpus.texts, topics=5, **MODEL_VARIANTS[request.param])
