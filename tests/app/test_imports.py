"""A model.zip on a second service and in Python, intact or tampered with."""

import hashlib
import io
import json
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pytest
import safetensors.numpy

import topicd
from tests.support.service import FAST_OPTIONS, Service, assert_problem
from topicd.models.errors import InvalidInputError

WEIGHTS = "weights.safetensors"


@pytest.fixture(scope="module")
def original_id(service, corpus):
    model = service.train([*corpus.texts, "the"], **FAST_OPTIONS)["model_id"]
    service.http.patch("/topics/1", params={"model": model}, json={"label": "Edited"}).raise_for_status()
    return model


@pytest.fixture(scope="module")
def archive_bytes(service, original_id):
    return service.http.get(f"/models/{original_id}/exports/model.zip").raise_for_status().content


@pytest.fixture(scope="module")
def second_service(tmp_path_factory, create_deployment):
    with Service(tmp_path_factory.mktemp("second"), worker=False, **create_deployment()) as second_service:
        yield second_service


def import_model(service, content, **fields):
    return service.http.post("/models", files={"file": ("model.zip", content)}, data=fields)


def unzip_files(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zip_files(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method, compresslevel=1) as archive, warnings.catch_warnings(action="ignore"):
        for name, data in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, data)
    return content.getvalue()


def edit_json(name, change):
    def tamper(files):
        parsed = json.loads(files[name])
        change(parsed)
        return files | {name: json.dumps(parsed).encode()}

    return tamper


def update_checksums(tamper):
    """Return a function that applies `tamper`, recomputes the checksums and zips the files."""

    def build(files):
        files = tamper(files)
        checksums = {name: hashlib.sha256(files[name]).hexdigest() for name in ("topics.json", WEIGHTS)}
        return zip_files(edit_json("manifest.json", lambda manifest: manifest.update(checksums=checksums))(files))

    return build


def edit_array(name, change):
    def tamper(files):
        arrays = safetensors.numpy.load(files[WEIGHTS])
        arrays[name] = change(arrays.get(name))
        return files | {WEIGHTS: safetensors.numpy.save({n: a for n, a in arrays.items() if a is not None})}

    return update_checksums(tamper)


def edit_manifest(change):
    return update_checksums(edit_json("manifest.json", change))


def edit_topics(change):
    return update_checksums(edit_json("topics.json", change))


def set_encoder(name):
    return edit_manifest(lambda m: (m["encoder"].update(name=name), m["options"].update(encoder=name)))


INVALID_ARCHIVES = {
    "not a zip": lambda files: b"hello",
    "truncated": lambda files: zip_files(files)[:-40],
    "'../outside'": lambda files: zip_files(files | {"../outside": b"x"}),
    "lacks topics.json": lambda files: zip_files({n: data for n, data in files.items() if n != "topics.json"}),
    "more than once": lambda files: zip_files([*files.items(), ("topics.json", b"{}")]),
    "another method": lambda files: zip_files(files, zipfile.ZIP_BZIP2),
    "times its size": lambda files: zip_files(files | {WEIGHTS: bytes(2**25)}),
    "over 4 MB": lambda files: zip_files(files | {"manifest.json": bytes(2**23)}),
    "safetensors does not match": lambda files: zip_files(files | {WEIGHTS: files[WEIGHTS][:-1]}),
    "json does not match": lambda files: zip_files(edit_json("manifest.json", lambda m: m.update(checksums={}))(files)),
    "safetensors is unreadable": update_checksums(lambda files: files | {WEIGHTS: b"x" * 99}),
    "topics.json is unreadable": update_checksums(lambda files: files | {"topics.json": b"[" * 9999}),
    "model.idf is missing": edit_array("model.idf", lambda _: None),
    "does not belong": edit_array("inference.lda.prior", lambda _: np.ones(5, np.float32)),
    "dtype float64": edit_array("model.vectors", lambda a: a.astype(np.float64)),
    "`hidden`": edit_array("inference.gctm.hidden_bias", lambda a: a[1:]),
    "not topics × words": edit_array("model.word_counts", np.ravel),
    "topic_bias has a value": edit_array("inference.gctm.topic_bias", lambda a: a * np.nan),
    "table has a value": edit_array("inference.context.table", lambda a: a * 1e30),
    "ranking.words has a value": edit_array("ranking.words", lambda a: a + 1000),
    "sum to 1": edit_array("inference.shown", lambda a: a / 2),
    "`words`": edit_topics(lambda t: t["words"].append("another")),
    "numbered": edit_topics(lambda t: t["topics"].reverse()),
    "not finite": edit_topics(lambda t: t["topics"][0].update(coherence=float("inf"))),
    "languages": edit_topics(lambda t: t.update(languages=[])),
    "sentence_weights is missing": edit_manifest(lambda m: m["options"].update(context="full")),
    "revision": edit_manifest(lambda m: m["encoder"].update(revision="../../x")),
}


def test_archive_contains_only_model_files_and_no_document_text(archive_bytes, corpus):
    files = unzip_files(archive_bytes)
    assert set(files) == {"manifest.json", "topics.json", WEIGHTS}
    assert not any(text[:60].encode() in data for data in files.values() for text in corpus.texts[:50])


def test_imported_model_matches_original(service, second_service, original_id, archive_bytes, corpus):
    response = import_model(second_service, archive_bytes, name="copy")
    assert response.status_code == 201, response.text
    record = second_service.get(response.headers["location"])
    assert record == response.json()
    assert (record["name"], record["corpus_id"], record["topics"]) == ("copy", None, 5)
    assert record["documents"] == service.get(f"/models/{original_id}")["documents"] == len(corpus.texts) + 1
    texts = corpus.texts[:50]
    np.testing.assert_allclose(
        second_service.infer_thetas("copy", texts), service.infer_thetas(original_id, texts), atol=1e-5, rtol=0
    )
    for path in ("/topics/1", "/topics/0/words", "/words/rocket/neighbors"):
        assert second_service.get(path, model="copy") == service.get(path, model=original_id)
    assert second_service.get("/topics/1", model="copy")["label"] == "Edited"
    assert second_service.http.get("/models/copy/exports/model.zip").content == archive_bytes
    assert_problem(second_service.http.get("/models/copy/exports/documents.csv"), 409, "no_documents")
    assert_problem(import_model(second_service, archive_bytes, name="copy"), 409, "name_taken")
    assert second_service.http.delete("/models/copy").status_code == 204
    assert not second_service.list_stored_keys("imports/")


@pytest.mark.parametrize(
    ("build", "code", "cause"),
    [
        *((build, "invalid_model", cause) for cause, build in INVALID_ARCHIVES.items()),
        (edit_manifest(lambda m: m.update(format_version=99)), "model_too_new", "Upgrade"),
        (set_encoder("someone/else"), "encoder_not_allowed", "someone/else"),
        (set_encoder("../folder"), "encoder_not_allowed", "../folder"),
    ],
)
def test_corrupt_or_malicious_zip_is_rejected_and_stores_nothing(second_service, archive_bytes, build, code, cause):
    before = second_service.list_stored_keys("imports/"), second_service.get("/models")
    assert_problem(import_model(second_service, build(unzip_files(archive_bytes))), 422, code, cause)
    assert (second_service.list_stored_keys("imports/"), second_service.get("/models")) == before


def test_locally_loaded_model_matches_service(service, original_id, archive_bytes, corpus, tmp_path):
    path = tmp_path / "model.zip"
    path.write_bytes(archive_bytes)
    model = topicd.load(path)
    result = model.infer([*corpus.texts[:5], float("nan")])
    np.testing.assert_allclose(result.theta[:5], service.infer_thetas(original_id, corpus.texts[:5]), atol=1e-5, rtol=0)
    assert result.topic == [*result.theta[:5].argmax(axis=1), None]
    assert model.infer(corpus.texts[0]).theta.shape == (1, 5)
    assert model.labels[1] == "Edited"
    for actual, route in ((model.top_words(0), "/topics/0/words"), (model.neighbors("loan"), "/words/loan/neighbors")):
        assert [item.word for item in actual] == [
            item["word"] for item in service.get(route, model=original_id)["items"]
        ]


def test_loading_truncated_archive_raises(archive_bytes, tmp_path):
    path = tmp_path / "model.zip"
    path.write_bytes(archive_bytes[:-40])
    with pytest.raises(InvalidInputError, match="truncated"):
        topicd.load(path)


def test_full_context_import_requires_matching_encoder(service, corpus):
    model_id = service.train(corpus.texts[:60], **FAST_OPTIONS | {"context": "full"})["model_id"]
    content, texts = service.http.get(f"/models/{model_id}/exports/model.zip").content, corpus.texts[:5]
    # The revision that a file names is never fetched.
    files = unzip_files(edit_manifest(lambda m: m["encoder"].update(revision="0" * 40))(unzip_files(content)))
    copy = import_model(service, zip_files(files)).raise_for_status().json()["id"]
    np.testing.assert_allclose(
        service.infer_thetas(copy, texts), service.infer_thetas(model_id, texts), atol=1e-5, rtol=0
    )
    service.http.delete(f"/models/{copy}").raise_for_status()
    assert_problem(
        import_model(service, edit_manifest(lambda m: m["encoder"].update(checksum="0"))(files)), 422, "encoder_changed"
    )
    narrow = edit_array("inference.context.sentence_weights", lambda a: a[1:])
    assert_problem(import_model(service, narrow(files)), 422, "invalid_model", "another dimension")


def test_importing_topicd_loads_no_numpy():
    check = "import sys, topicd; assert not {'numpy', 'torch'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", check]).returncode == 0
