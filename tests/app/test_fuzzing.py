"""schemathesis on the OpenAPI spec, against a dedicated service, since it deletes resources."""

import subprocess
import sys
from pathlib import Path

from tests.support.service import FAST_OPTIONS, Service

CONFIG = """
[[operations]]
include-path-regex = "^/(topics|words|documents)"
parameters = {{ "query.model" = "{model_id}" }}
"""


def test_fuzzed_requests_cause_no_5xx_or_schema_violation(tmp_path, create_deployment, corpus):
    settings = create_deployment()
    seed = "1" if settings else "0"  # Each kind of deployment gets different requests.
    with Service(tmp_path, worker=False, **settings) as service:
        with service.create_worker():
            model_id = service.train(corpus.texts, **FAST_OPTIONS)["model_id"]
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(model_id=model_id))
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.http.base_url}/openapi.json"]
        command += ["--checks", checks, "--phases", "examples,fuzzing", "--max-examples", "8", "--seed", seed]
        # With no worker, a job's stream of events never ends.
        command += ["--exclude-path", "/jobs/{job_id}/events", "--generation-database", "none", "--no-color"]
        # Deletes come last, or the other routes might find no model left.
        for methods in ("--exclude-method", "--include-method"):
            result = subprocess.run([*command, methods, "DELETE"], cwd=tmp_path, capture_output=True, text=True)
            assert result.returncode == 0, result.stdout + result.stderr
        assert "GET /topics/{topic_id}/words 200" in service.log
