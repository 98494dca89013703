"""Reads a service's stored data through its API. This module also runs on each released version."""

TEXTS = [
    "The rocket reached orbit, and the satellite photographed the moon.",
    "Simmer the garlic and onion in butter, then bake the dough.",
    "My bank refused the mortgage, so I asked the doctor about the fever.",
    "The referee gave a penalty.",
    "zzzz qqqq",
    "",
]
MODEL_FIELDS = ("id", "name", "names", "parent_id", "topic_map", "corpus_id", "scored_corpora", "topics", "documents")
TOPIC_FIELDS = ("id", "key", "merged_keys", "label", "edited", "hidden", "share", "documents")
DOCUMENT_FIELDS = ("id", "text", "metadata", "topic", "theta", "novelty")
CORPUS_FIELDS = ("id", "filename", "documents", "skipped", "columns", "text_column", "id_column", "time_column")
JOB_FIELDS = ("id", "kind", "status", "corpus_id", "model_id")


def read_state(http):
    """Return every corpus, job, alias, model, topic and document, and each model's θ of TEXTS."""

    def list_items(path, fields, **params):
        page = http.get(path, params=params).raise_for_status().json()
        items = [{field: item[field] for field in fields} for item in page["items"]]
        return items + (list_items(path, fields, **params | {"after": page["next"]}) if page.get("next") else [])

    models = list_items("/models", MODEL_FIELDS)
    for model in models:
        model["topic_list"] = list_items("/topics", TOPIC_FIELDS, model=model["id"], include_hidden=True)
        model["documents_by_corpus"] = {
            corpus_id: list_items("/documents", DOCUMENT_FIELDS, model=model["id"], corpus=corpus_id)
            for corpus_id in filter(None, [model["corpus_id"], *model["scored_corpora"]])
        }
        response = http.post("/documents/infer", json={"model": model["id"], "documents": TEXTS})
        model["theta"] = [result["theta"] for result in response.raise_for_status().json()["results"]]
    return {
        "corpora": list_items("/corpora", CORPUS_FIELDS),
        "jobs": list_items("/jobs", JOB_FIELDS),
        "aliases": list_items("/names", ("name", "model_id", "previous_model_id")),
        "models": models,
    }
