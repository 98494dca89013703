"""Record a release's fixtures. In a checkout of the release: `python -m tests.release.record OUTPUT_DIRECTORY`."""

import json
import lzma
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

import topicd
from tests.release.interfaces import list_cli_names, list_client_names
from tests.release.state import read_state
from tests.support.service import Service
from tests.support.synthetic import create_synthetic_corpus

OPTIONS = {"topics": 5, "vector_size": 16}
GCTM_OPTIONS = {**OPTIONS, "hidden_size": 32}


def create_tickets(row_count, seed):
    """Row 3 has no text, row 4 no in-vocabulary word, and row 5 a `customer` that no other row has."""
    texts = create_synthetic_corpus(document_count=row_count, seed=seed, document_length=16).texts
    texts[3:5] = ["", "zzzz"]
    rows = range(row_count)
    return pd.DataFrame(
        {
            "ticket_id": [f"T-{row}" for row in rows],
            "date": [f"2024-{row % 12 + 1:02}-15" for row in rows],
            "version": [["1.1", "1.10", "1.2"][row % 3] for row in rows],
            "customer": pd.Categorical(["erased-customer" if row == 5 else f"customer-{row % 4}" for row in rows]),
            "body": texts,
        }
    )


def populate_service(client, directory):
    create_tickets(150, seed=0).to_csv(directory / "tickets.csv", index=False)
    create_tickets(60, seed=1).to_parquet(directory / "later.parquet")
    static = client.train(directory / "tickets.csv", name="static", context="static", **GCTM_OPTIONS)
    full = client.train(static.corpus(), name="full", context="full", **GCTM_OPTIONS)
    client.train(static.corpus(), name="lda", method="lda", **OPTIONS)
    static.label(0, "Édited label 🚀")
    static.hide(4)
    full.label(1, "Exported label")
    merged = static.merge([0, 2], name="merged")
    client.point("current", static)
    client.point("current", merged)
    batch = static.batch(directory / "later.parquet")
    static.update(client.corpus(batch.corpus_id), name="updated")
    client.erase(batch.corpus_id, ["T-5"])
    client.erase(static.corpus(), ["T-7"])
    client.import_model(full.export("model.zip", directory / "model.zip"), name="imported")


def record_release(output_directory):
    output_directory.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        with Service(directory) as service, topicd.Client(str(service.http.base_url), progress=False) as client:
            populate_service(client, directory)
            model_zip = shutil.copy(directory / "model.zip", output_directory)
            for name, content in {"state": read_state(service.http), "openapi": service.get("/openapi.json")}.items():
                (output_directory / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(content).encode()))
            for name, names in {"cli": list_cli_names(), "client": list_client_names(client, model_zip)}.items():
                (output_directory / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(names)))
            service.process.terminate()
            service.process.wait()
        shutil.make_archive(str(output_directory / "data"), "xztar", directory, "data")


if __name__ == "__main__":
    record_release(Path(sys.argv[1]).resolve())
