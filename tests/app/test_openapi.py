import json
import re

import pytest

from topicd.models.options import TrainingOptions

pytestmark = pytest.mark.embedded_only


def test_spec_describes_every_route_option_and_error(service):
    spec = service.get("/openapi.json")
    for operation in (operation for path in spec["paths"].values() for operation in path.values()):
        assert operation["description"]
        assert "application/problem+json" in operation["responses"]["4XX"]["content"]
    for path in ("/corpora", "/corpora/{corpus_id}/models"):
        names = {parameter["name"] for parameter in spec["paths"][path]["post"]["parameters"]}
        assert names >= {*TrainingOptions.model_fields, "name", "idempotency-key"} - {"codebook"}
        body = spec["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        assert "codebook" in body["schema"]["properties"]
    references = set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(spec)))
    assert references <= {f"#/components/schemas/{name}" for name in spec["components"]["schemas"]}


def test_docs_page_loads_only_same_origin_assets(service):
    assets = re.findall(r'(?:src|href)="([^"]+)"', service.http.get("/docs").text)
    assert assets
    for asset in assets:
        assert re.match(r"/\w", asset)
        assert service.http.get(asset).status_code == 200
