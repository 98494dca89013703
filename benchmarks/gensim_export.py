"""Checks that gensim loads the exported vectors.txt, and finds the same neighbours as the API."""

import numpy as np

from benchmarks.support.corpora import create_synthetic_corpus
from benchmarks.support.peer_environment import call_peer
from benchmarks.support.service import start_warm_service

TOPIC_COUNT = 5


def main() -> None:
    with start_warm_service() as service:
        model = service.train(
            create_synthetic_corpus(TOPIC_COUNT, seed=0, document_count=300).train, topics=TOPIC_COUNT
        ).model_id
        routes = {f"<topic_{topic}>": f"/topics/{topic}" for topic in range(TOPIC_COUNT)}
        routes |= {word.replace(" ", "_"): f"/words/{word}" for word, *_ in service.get_top_words(model)}
        items = {
            key: service.get(f"{route}/neighbors", model=model, kind="all")["items"] for key, route in routes.items()
        }
        neighbors = {
            key: [(item.get("word") or f"<topic_{item['topic']}>").replace(" ", "_") for item in items[key]]
            for key in routes
        }
        path = service.client.model(model).export("vectors.txt", service.directory / "vectors.txt")
        actual = call_peer("word_vectors.compute_similarities", vectors_path=str(path), neighbors=neighbors)
    for key in routes:
        expected = [item["similarity"] for item in items[key]]
        for method, cosines in actual[key].items():
            np.testing.assert_allclose(cosines, expected, atol=1e-5, rtol=0, err_msg=f"gensim's {method} for {key!r}")
    print(f"gensim finds the same neighbours as the API for {len(routes)} topics and words.")


if __name__ == "__main__":
    main()
