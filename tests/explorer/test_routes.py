"""The routes that the explorer uses, without a browser."""

import json
import re

from tests.support.service import FAST_OPTIONS, assert_problem

TABLE = "id,day,review\n1,2024-01-05,\n2,2024-02-05,The parcel came late\n3,2024-03-05,The café was closed\n"


def request_preview(service, content, **options):
    return service.http.post("/corpora/preview", params=options, files={"file": ("reviews.csv", content)})


def request_report(service, model_id, **options):
    response = service.http.get(f"/models/{model_id}/exports/report.html", params=options)
    assert response.headers["content-type"].startswith("text/html"), response.text
    return response.text, json.loads(re.search(r'id="report-data">(.*?)</script>', response.text)[1])


def test_index_has_strict_policy_with_fresh_nonce(service):
    response = service.http.get("/")
    policy = response.headers["content-security-policy"]
    [nonce] = set(re.findall(r'nonce="([^"]+)"', response.text))
    sources = {source for directive in policy.split(";") for source in directive.split()[1:]}
    assert "default-src 'none'" in policy
    assert sources == {"'none'", "'self'", "'script'", f"'nonce-{nonce}'"}
    assert nonce not in service.http.get("/").text


def test_assets_revalidate_by_etag(service):
    response = service.http.get("/")
    for file in re.findall(r'"(explorer/[^"]+)"', response.text):
        etag = service.http.get(file).raise_for_status().headers["etag"]
        assert service.http.get(file, headers={"if-none-match": etag}).status_code == 304


def test_preview_parses_like_upload_and_stores_nothing(service):
    keys_before = service.list_stored_keys("corpora/")
    preview = request_preview(service, TABLE.encode()).json()
    assert (preview["text_column"], preview["id_column"], preview["time_column"]) == ("review", "id", "day")
    assert (preview["documents"], preview["skipped"]) == (2, 1)
    assert preview["rows"] == [["2", "2024-02-05", "The parcel came late"], ["3", "2024-03-05", "The café was closed"]]
    assert_problem(request_preview(service, TABLE.encode("cp1252")), 422, "wrong_encoding", "reviews.csv")
    assert request_preview(service, TABLE.encode("cp1252"), encoding="cp1252").json() == preview
    assert service.list_stored_keys("corpora/") <= keys_before


def test_report_includes_quotes_and_categories_only_on_request(service, corpus):
    records = [
        {"text": text, "year": 2000 + index % 3, "author": f"Person {index % 60}"}
        for index, text in enumerate(corpus.texts)
    ]
    model_id = service.train(records, **FAST_OPTIONS)["model_id"]
    service.http.patch("/topics/4", params={"model": model_id}, json={"hidden": True})
    page, data = request_report(service, model_id)
    assert not any(text[:60] in page for text in corpus.texts)
    assert "Person " not in page
    assert [trends["by"] for trends in data["trends"]] == ["year"]
    assert [topic["id"] for topic in data["topics"]] == [0, 1, 2, 3]
    policy = re.search(r'Content-Security-Policy" content="([^"]+)', page)[1]
    assert "unsafe" not in policy and re.search(r"script-src 'nonce-[\w-]+';", policy)

    _, data = request_report(service, model_id, quotes=True, by="author")
    assert (len(data["trends"][1]["items"]), data["trends"][1]["omitted"]) == (50, 60)
    quote = data["quotes"]["0"][0]
    assert quote["text"] in corpus.texts
    assert all(quote["text"][word["start"] : word["end"]] == word["word"] for word in quote["words"])
    assert_problem(service.http.get(f"/models/{model_id}/exports/report.html?by=nothing"), 422, "unknown_column")
