"""NMI of topicd and two baselines on a labelled non-English corpus, with one topic per label."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.support.cache import get_cache_path
from benchmarks.support.corpora import BenchmarkCorpus, extract_texts, load_corpus
from benchmarks.support.service import start_warm_service
from topicd.models.arrays import Array, normalize_rows
from topicd.models.document import Document
from topicd.models.encoders.base import EncoderIdentity
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.options import MULTILINGUAL_ENCODER, TrainingOptions
from topicd.models.text.corpus import read_corpus


def assign_with_topicd(corpus: BenchmarkCorpus, topic_count: int, seeds: range) -> Iterator[Array]:
    with start_warm_service() as service:
        for seed in seeds:
            model, seconds, _ = service.train(corpus.train, topics=topic_count, seed=seed)
            print(f"seed {seed}, {seconds:.0f} s")
            for topic in service.get("/topics", model=model)["items"]:
                print("   ", ", ".join(entry["word"] for entry in topic["words"]))
            yield service.infer_theta(model, corpus.test).argmax(axis=1)


def assign_with_kmeans(corpus: BenchmarkCorpus, topic_count: int, seeds: range) -> Iterator[Array]:
    """Yield each seed's test assignments, from k-means on the multilingual encoder's normalized embeddings."""
    texts = extract_texts(corpus.train + corpus.test)
    path = get_cache_path([MULTILINGUAL_ENCODER, texts], ".npz")
    if not path.exists():
        np.savez(path, vectors=EncoderRegistry().load(EncoderIdentity(name=MULTILINGUAL_ENCODER)).encode(texts))
    train, test = np.split(normalize_rows(np.load(path)["vectors"]), [len(corpus.train)])
    for seed in seeds:
        yield KMeans(topic_count, n_init=10, random_state=seed).fit(train).predict(test)


def assign_with_nmf(corpus: BenchmarkCorpus, topic_count: int, seeds: range) -> Iterator[Array]:
    """Yield each seed's test assignments, from NMF on the TF-IDF rows of topicd's tokens."""
    train = read_corpus([Document(text) for text in extract_texts(corpus.train)], TrainingOptions())
    test = train.vocabulary.vectorize([Document(text) for text in extract_texts(corpus.test)]).tfidf
    for seed in seeds:
        model = NMF(topic_count, init="nndsvda", max_iter=500, random_state=seed).fit(train.tfidf)
        yield model.transform(test).argmax(axis=1)


MODELS = {"topicd": assign_with_topicd, "k-means": assign_with_kmeans, "NMF": assign_with_nmf}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="JSON Lines with `text`, `split`, `label` and optionally `language`")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    corpus = load_corpus(arguments.corpus)
    topic_count = len({record["label"] for record in corpus.train})
    for name in arguments.models:
        runs = list(MODELS[name](corpus, topic_count, range(arguments.seeds)))
        for field in ("label", "language"):
            if field in corpus.test[0]:
                labels = [record[field] for record in corpus.test]
                scores = (f"{normalized_mutual_info_score(labels, assignments):.3f}" for assignments in runs)
                print(f"{corpus.name}, {name}, NMI with the {field}:", *scores, flush=True)


if __name__ == "__main__":
    main()
