"""Search precision of topicd and TF-IDF. Test documents are queries; training documents of their label are relevant.

python -m benchmarks.search banking77.jsonl.xz
"""

import argparse
import random
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.support.corpora import extract_texts, load_corpus
from benchmarks.support.service import start_warm_service
from topicd.models.arrays import top_k_indices

RESULT_COUNT = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("options", nargs="*", help="training options, such as context=static")
    arguments = parser.parse_intermixed_args()
    corpus = load_corpus(arguments.corpus)
    queries = random.Random(0).sample(corpus.test, min(arguments.queries, len(corpus.test)))
    with start_warm_service() as service:
        model = service.train(corpus.train, **dict(option.split("=", 1) for option in arguments.options)).model_id
        context = service.get(f"/models/{model}")["options"]["context"]
        pages = [
            service.get("/documents/search", model=model, q=query, limit=RESULT_COUNT)
            for query in extract_texts(queries)
        ]
    tfidf = TfidfVectorizer(sublinear_tf=True)
    documents = tfidf.fit_transform(extract_texts(corpus.train))
    similarities = (tfidf.transform(extract_texts(queries)) @ documents.T).toarray()
    results_by_method = {
        f"topicd, context={context}": [[int(item["id"]) - 1 for item in page["items"]] for page in pages],
        "TF-IDF cosine": top_k_indices(similarities, RESULT_COUNT).tolist(),
    }
    print(f"| {corpus.name}, {len(queries)} queries | Precision at {RESULT_COUNT} | Standard error |\n|---|---|---|")
    for name, results in results_by_method.items():
        precision = [
            sum(corpus.train[row]["label"] == query["label"] for row in rows) / RESULT_COUNT
            for query, rows in zip(queries, results, strict=True)
        ]
        print(f"| {name} | {np.mean(precision):.3f} | {np.std(precision) / len(precision) ** 0.5:.3f} |")


if __name__ == "__main__":
    main()
