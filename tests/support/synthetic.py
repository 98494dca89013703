"""Synthetic corpora with known topics."""

from itertools import batched, islice, product
from typing import NamedTuple

import numpy as np

from topicd.models.document import Document
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.options import TrainingOptions

TOPIC_WORDS = [
    "rocket orbit launch satellite astronaut moon planet telescope shuttle galaxy comet spacecraft lunar solar nebula",
    "recipe oven butter flour garlic onion bake sauce pepper kitchen dough simmer sugar roast vinegar",
    "goal striker referee league stadium penalty coach tournament midfield soccer trophy kickoff defender fans offside",
    "mortgage loan bank credit deposit lender savings debt interest borrower refinance overdraft cheque teller escrow",
    "doctor nurse hospital patient surgery clinic vaccine symptom diagnosis therapy fever medicine virus ward pharmacy",
]
BACKGROUND_WORDS = str.split(
    "today people time year report question problem number place week group reason story example idea"
)
WORDS_PER_TOPIC = 15


class SyntheticCorpus(NamedTuple):
    texts: list[str]
    labels: list[int]
    words: list[list[str]]


def create_synthetic_corpus(topic_count=5, document_count=400, seed=0, document_length=30):
    """Return documents with 65% of words from their label's topic, 10% from a random topic and 25% background words."""
    rng = np.random.default_rng(seed)
    words = [line.split() for line in TOPIC_WORDS[:topic_count]]
    pseudowords = ["".join(syllables) for syllables in product([c + v for c in "bdkmrtz" for v in "aiu"], repeat=3)]
    rng.shuffle(pseudowords)
    words += map(list, islice(batched(pseudowords, WORDS_PER_TOPIC, strict=False), topic_count - len(words)))
    labels = [index % topic_count for index in range(document_count)]
    texts = []
    for label in labels:
        pools = [words[label], words[rng.integers(topic_count)], BACKGROUND_WORDS]
        pool_indices = rng.choice(len(pools), document_length, p=[0.65, 0.1, 0.25])
        texts.append(" ".join(pools[index][rng.integers(WORDS_PER_TOPIC)] for index in pool_indices))
    return SyntheticCorpus(texts, labels, words)


def train_model(
    texts, report=lambda stage, done: None, encoders=None, base=None, columns=None, is_learned=None, **options
):
    # Imported lazily: torch is slow to import, and the service's tests do not need it.
    from topicd.models.training.pipeline import train

    documents = [text if isinstance(text, Document) else Document(text) for text in texts]
    return train(
        documents,
        TrainingOptions(**options),
        encoders=encoders or EncoderRegistry(),
        report=report,
        base=base,
        columns=columns,
        is_learned=is_learned,
    )
