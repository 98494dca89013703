import subprocess
import sys

import pytest

from tests.support.service import run_topicd
from topicd.app.cli import demo


def run_failing_command(directory, *arguments, **settings):
    status, output = run_topicd(directory, *arguments, **settings)
    assert status == 1 and "Traceback" not in output
    return output


def test_entry_points_do_not_import_torch():
    modules = "topicd.app.cli.main, topicd.app.cli.server, topicd.worker.main"
    check = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", check]).returncode == 0


def test_serve_rejects_non_loopback_host_without_key(tmp_path):
    assert "loopback only" in run_failing_command(tmp_path, "serve", "--host", "0.0.0.0", "--port", "0")


@pytest.mark.embedded_only
def test_port_in_use_error_names_the_flag(tmp_path, service):
    assert "--port" in run_failing_command(tmp_path, "serve", "--port", str(service.http.base_url.port))


def test_invalid_setting_error_names_the_variable(tmp_path):
    assert "TOPICD_LEASE_SECONDS" in run_failing_command(tmp_path, "serve", "--port", "0", TOPICD_LEASE_SECONDS="soon")


def test_demo_corpus_has_paragraphs_with_metadata():
    paragraphs = demo.load_sample_corpus()
    assert len(paragraphs) > 10_000 and paragraphs[0]["president"] == "Washington"


@pytest.mark.embedded_only
def test_demo_trains_model_once_and_prints_results(service, corpus, monkeypatch, capsys):
    monkeypatch.setattr(demo, "load_sample_corpus", lambda: [{"text": text} for text in corpus.texts])
    monkeypatch.setattr(demo, "TOPIC_COUNT", 5)
    monkeypatch.setattr(demo, "SAMPLE_TEXT", "The nurse gave the patient a vaccine.")

    demo.print_demo(str(service.http.base_url))
    output, progress = capsys.readouterr()
    assert "Uploading 400 paragraphs" in output and "100%" in progress and "θ for" in output
    assert sum(word in output.partition("Nearest words")[2] for word in corpus.words[4]) >= 8

    demo.print_demo(str(service.http.base_url))
    assert "earlier run" in capsys.readouterr().out
