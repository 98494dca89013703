"""Seeding, merging, updating and novelty on a labelled corpus, with several seeds.

python -m benchmarks.steering 20ng.jsonl.xz --topics 50
"""

import argparse
import random
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score

from benchmarks.support.corpora import BenchmarkCorpus, Record, extract_texts, load_corpus
from benchmarks.support.scores import compute_scores
from benchmarks.support.service import Service, start_warm_service
from topicd.models.arrays import Array, top_k_indices

SEEDED_TOPIC_COUNT, HELD_OUT_LABEL_COUNT = 5, 2


def extract_labels(records: list[Record]) -> Array:
    return np.array([record["label"] for record in records])


def find_majority_labels(service: Service, model: str, records: list[Record]) -> list[str | None]:
    """Return the most frequent label among each topic's documents. `records` is the model's training corpus."""
    assignments, labels = service.get_stored_topics(model), extract_labels(records)
    labels_by_topic = (labels[assignments == topic] for topic in range(service.get(f"/models/{model}")["topics"]))
    return [
        Counter(topic_labels).most_common(1)[0][0] if len(topic_labels) else None for topic_labels in labels_by_topic
    ]


def select_seed_words(records: list[Record], labels: list[str]) -> list[str]:
    """Return a `seed_topic` per label: the three words that best distinguish its documents from the others."""
    vectorizer = CountVectorizer(binary=True, stop_words="english", token_pattern=r"(?<![\w.@])[a-z]{3,}(?![\w@]|\.\w)")
    occurrences = vectorizer.fit_transform(extract_texts(records))
    corpus_rates, words = np.asarray(occurrences.mean(axis=0))[0], vectorizer.get_feature_names_out()
    label_rates = np.vstack(
        [np.asarray(occurrences[extract_labels(records) == label].mean(axis=0)) for label in labels]
    )
    scores = label_rates * np.log(label_rates / corpus_rates + 1e-9)
    return [",".join(words[indices]) for indices in top_k_indices(scores, 3)]


def score_model(service: Service, model: str, corpus: BenchmarkCorpus) -> dict[str, float]:
    return compute_scores(corpus, service.get_top_words(model), None, service.infer_theta(model, corpus.test))


def measure_seeding(
    service: Service, corpus: BenchmarkCorpus, baseline: str, topic_count: int, seed: int
) -> dict[str, float]:
    expected_labels = random.Random(seed).sample(sorted(set(extract_labels(corpus.train))), SEEDED_TOPIC_COUNT)
    seed_topics = select_seed_words(corpus.train, expected_labels)
    seeded = service.train(corpus.train, topics=topic_count, seed=seed, seed_topic=seed_topics).model_id
    actual_labels = find_majority_labels(service, seeded, corpus.train)[:SEEDED_TOPIC_COUNT]
    before, after = score_model(service, baseline, corpus), score_model(service, seeded, corpus)
    match_count = sum(a == b for a, b in zip(actual_labels, expected_labels, strict=True))
    return {
        f"Seeded topics with their label, of {SEEDED_TOPIC_COUNT}": match_count,
        "Quality with seeds ÷ without": after["quality"] / before["quality"],
        "NMI with seeds ÷ without": after["nmi"] / before["nmi"],
    }


def measure_merging(service: Service, corpus: BenchmarkCorpus, baseline: str) -> dict[str, float]:
    job = service.run_job(f"/models/{baseline}/merges", json={"groups": [[0, 3], [5, 7, 8]]})
    topic_map = service.get(f"/models/{job['model_id']}")["topic_map"]

    def collect_thetas(model: str) -> Array:
        stored = [item["theta"] for item in service.get("/documents", model=model, limit=1000)["items"]]
        return np.vstack([stored, service.infer_theta(model, corpus.test[:500])])

    expected_thetas = collect_thetas(baseline) @ np.eye(max(topic_map) + 1)[topic_map]
    return {"Maximum error of a merged θ": np.abs(collect_thetas(job["model_id"]) - expected_thetas).max()}


def measure_update(
    service: Service, corpus: BenchmarkCorpus, topic_count: int, seed: int, training_seconds: float
) -> dict[str, float]:
    held_out_labels = random.Random(seed).sample(sorted(set(extract_labels(corpus.train))), HELD_OUT_LABEL_COUNT)
    old = [record for record in corpus.train if record["label"] not in held_out_labels]
    base = service.train(old, topics=topic_count, seed=seed).model_id
    novelty = [result["novelty"] for result in service.iter_inference_results(base, corpus.test)]
    update = service.train(corpus.train, base_model=base, seed=seed)
    before = find_majority_labels(service, base, old)
    after = find_majority_labels(service, update.model_id, corpus.train)
    retained = service.infer_theta(update.model_id, old).argmax(axis=1) == service.infer_theta(base, old).argmax(axis=1)
    return {
        "Old topics that keep their label": np.mean([a == b for a, b in zip(before, after, strict=False)]),
        f"New labels with a new topic, of {HELD_OUT_LABEL_COUNT}": len(set(held_out_labels) & set(after[topic_count:])),
        "Topics added": len(after) - topic_count,
        "Old documents that keep their topic": retained.mean(),
        "Update time ÷ training time": update.seconds / training_seconds,
        "Novelty's AUC": roc_auc_score(np.isin(extract_labels(corpus.test), held_out_labels), novelty),
    }


def measure_retention(service: Service, records: list[Record], topic_count: int, seed: int) -> dict[str, float]:
    """Train on three quarters of `records`, and update with the rest."""
    split = len(records) * 3 // 4
    base = service.train(records[:split], topics=topic_count, seed=seed).model_id
    updated = service.train(records[split:], base_model=base, seed=seed).model_id
    assignments = [service.infer_theta(model, records[:split]).argmax(axis=1) for model in (base, updated)]
    before, after = service.get_top_words(base), service.get_top_words(updated)
    overlaps = [len({*old} & {*new}) / len(old) for old, new in zip(before, after, strict=False) if old]
    return {
        "Same distribution: old documents that keep their topic": np.mean(np.equal(*assignments)),
        "Same distribution: top words kept": float(np.mean(overlaps)),
        "Same distribution: top words kept by the worst topic": min(overlaps),
        "Same distribution: topics added": len(after) - len(before),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--sample", type=int, help="number of documents to sample from each split")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    corpus, topic_count, runs = load_corpus(arguments.corpus), arguments.topics, []
    if arguments.sample:
        corpus = corpus.sample(arguments.sample)
    with start_warm_service() as service:
        for seed in range(arguments.seeds):
            baseline_run = service.train(corpus.train, topics=topic_count, seed=seed)
            runs.append(
                measure_seeding(service, corpus, baseline_run.model_id, topic_count, seed)
                | measure_merging(service, corpus, baseline_run.model_id)
                | measure_update(service, corpus, topic_count, seed, baseline_run.seconds)
                | measure_retention(
                    service, random.Random(seed).sample(corpus.train, len(corpus.train)), topic_count, seed
                )
            )
    print(f"| | `{corpus.name}`, {topic_count} topics |\n|---|---|")
    for name in runs[0]:
        print(f"| {name} | {', '.join(f'{run[name]:.3g}' for run in runs)} |")


if __name__ == "__main__":
    main()
