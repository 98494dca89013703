"""From upload to inference, through the real server, worker and encoder. .ci/install-check runs this too."""

import json
import re

import numpy as np
import pytest

from tests.support.service import Service, assert_problem


def test_csv_upload_trains_model_and_infers_theta(tmp_path, corpus, create_deployment):
    rows = "".join(f"t{index},{text}\n" for index, text in enumerate(corpus.texts))
    with Service(tmp_path, **create_deployment()) as service:
        assert service.get("/health") == {"status": "ok"}
        assert_problem(service.http.get("/topics"), 404, "no_model")

        file = ("tickets.csv", f"id,body\n{rows}blank,\n")
        response = service.http.post("/corpora", files={"file": file}, data={"topics": "5", "context": "full"})
        assert response.status_code == 202
        with service.http.stream("GET", response.headers["location"] + "/events") as stream:
            assert stream.headers["content-type"].startswith("text/event-stream")
            events = [json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")]
        job, progress = events[-1], [event["progress"] for event in events]
        assert job["status"] == "succeeded", job
        assert job == service.get(f"/jobs/{response.json()['job_id']}")
        assert progress == sorted(progress) and progress[-1] == 1 and any(0 < fraction < 1 for fraction in progress)

        stored_corpus = service.get(f"/corpora/{response.json()['corpus_id']}")
        expected = {"documents": 400, "skipped": 1, "columns": ["id", "body"], "text_column": "body", "id_column": "id"}
        assert expected.items() <= stored_corpus.items()
        model = service.get(f"/models/{job['model_id']}")
        assert (model["topics"], model["documents"], model["options"]["context"]) == (5, 400, "full")

        topics = service.get("/topics")["items"]
        results = service.get("/documents/infer", text=[" ".join(words) for words in corpus.words])["results"]
        assert sorted(result["topic"] for result in results) == [0, 1, 2, 3, 4]
        for words, result in zip(corpus.words, results, strict=True):
            topic = topics[result["topic"]]
            assert sum(result["theta"]) == pytest.approx(1, abs=1e-5)
            assert np.argmax(result["theta"]) == topic["id"]
            assert (result["key"], result["label"]) == (topic["key"], topic["label"])
            assert sum(word["word"] in words for word in topic["words"]) >= 8
            neighbors = service.get(f"/topics/{topic['id']}/neighbors")["items"]
            assert sum(neighbor["word"] in words for neighbor in neighbors) >= 8

        assert service.http.get("/docs").status_code == 200
        assert not re.search(r"\wWarning", service.log)
