"""The commands that use a service."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import topicd
from tests.client.conftest import CONTROL_TEXT, KEY
from tests.support.service import TOPICD_EXECUTABLE, Service, build_environment, wait_until
from topicd.app.schemas.options import UploadOptions


def test_every_upload_option_has_a_flag(run_cli):
    output = run_cli("train", "--help").stdout
    assert all(f"--{name.replace('_', '-')} " in output for name in UploadOptions.model_fields)


def test_train_passes_flags_and_escapes_names(run_cli, client, corpus, tmp_path):
    file = tmp_path / "a\x1b[2J[red].csv"
    file.write_text(f"n,{CONTROL_TEXT}\n" + "".join(f"{n},{text}\n" for n, text in enumerate(corpus.texts)))
    flags = "--topics 4 --context static --steps 60 --vector-epochs 1 --no-phrases --stop-words oven --stop-words dough"
    result = run_cli("train", file, *flags.split(), "--name", "[bold]mine")
    assert len(re.findall(r"(?m)^ +\d ", result.stdout)) == 4 and "[bold red]x[/nothing]" in result.stderr
    info = run_cli("models", "show", "[bold]mine", "--json")
    assert (info["options"]["phrases"], info["options"]["stop_words"]) == (False, ["oven", "dough"])
    assert "\\x1b" in run_cli("corpora", "show", info["corpus_id"]).stdout

    run_cli("corpora", "delete", info["corpus_id"], "--cascade", "--force")
    with pytest.raises(topicd.ServiceError, match="unknown_model"):
        client.model(info["id"])


def test_label_hide_merge_and_alias_commands(run_cli, model):
    model_id = model.merge([3, 4]).id  # A copy that this test may edit.
    assert "One line" in run_cli("describe", 0, "One line", "-m", model_id).stdout
    assert "One line" in run_cli("topics", "--descriptions", "-m", model_id).stdout
    assert "[/b]\\u202e" in run_cli("label", 0, "[/b]\u202e", "-m", model_id).stdout
    assert "(hidden)" in run_cli("hide", 1, "-m", model_id).stdout
    merged = run_cli("merge", "2,3", "-m", model_id, "--json")
    assert [topic["id"] for topic in merged["topics"]] == [0, 2]
    assert "merged" in run_cli("compare", "-m", merged["model_id"]).stdout
    run_cli("names", "point", "current", merged["model_id"])
    assert "current" in run_cli("names").stdout
    run_cli("models", "delete", merged["model_id"], "--force")
    run_cli("models", "delete", model_id)


def test_llm_label_requires_configured_language_model(run_cli, client, model):
    assert client.language_model() is None
    assert "TOPICD_LLM_URL" in run_cli("llm-label", "-m", model.id, status=1).stderr
    with pytest.raises(topicd.ServiceError, match="no_language_model") as error:
        model.label_with_llm()
    assert error.value.status == 409


def test_erase_dry_run_counts_documents(run_cli, model):
    assert run_cli("corpora", "erase", model.info.corpus_id, "--id", "t3", "--dry-run", "--json")["erased"] == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ("topics", "--where", "day:2024-01"),
        ("words", 0),
        ("neighbors", "rocket", "--kind", "all"),
        ("documents", "--topic", 0),
        ("documents", "--topic", 0, "--match", "any"),
        ("search", "rocket"),
        ("summary", "--by", CONTROL_TEXT, "--quotes"),
        ("drivers", "--target", "day:2024-03"),
        ("map", "--by", CONTROL_TEXT),
        ("trends", "--by", CONTROL_TEXT),
        ("trends", "--by", "day", "--topic", 1, "--match", "any"),
        ("infer", f"rocket {CONTROL_TEXT}", "", "--explain"),
    ],
)
def test_query_command_prints_escaped_text_and_json(run_cli, arguments):
    assert len(run_cli(*arguments, "-m", "synthetic").stdout.splitlines()) > 1
    assert run_cli(*arguments, "-m", "synthetic", "--json")


def test_segment_commands_report_that_a_constant_column_splits_nothing(run_cli):
    assert "No column splits" in run_cli("splits", "-m", "synthetic").stderr
    assert "No topic stands out" in run_cli("segments", "--by", CONTROL_TEXT, "-m", "synthetic").stderr
    assert run_cli("segments", "--by", CONTROL_TEXT, "-m", "synthetic", "--json")["cells"] == []


@pytest.mark.parametrize("group", ["jobs", "models", "corpora"])
def test_group_defaults_to_list_subcommand(run_cli, group):
    assert run_cli(group, "--json") == run_cli(group, "list", "--json") == run_cli(group, "--json", "list")
    assert run_cli(group, "--json")[0]["id"] in run_cli(group).stdout


def test_infer_reads_lines_and_tables_without_corpus_or_job(run_cli, client, tmp_path):
    def infer_word_counts(*arguments, **options):
        items = run_cli("infer", *arguments, "-m", "synthetic", "--json", **options)["results"]
        return [(item["id"], item["known_words"]) for item in items]

    (tmp_path / "new.txt").write_bytes(b"rocket orbit\r\n\r\noven\r\n")
    (tmp_path / "new.csv").write_text("id,body\na,rocket orbit\nb,oven\n")
    corpora, jobs = client.corpora(), client.jobs()
    expected = [("1", 2), ("2", 0), ("3", 1)]
    assert (
        infer_word_counts(stdin="rocket orbit\n\noven") == infer_word_counts("--file", tmp_path / "new.txt") == expected
    )
    assert infer_word_counts("--file", tmp_path / "new.csv") == [("a", 2), ("b", 1)]
    for name in ("corrupt.txt", "corrupt.csv"):
        (tmp_path / name).write_bytes(b"The rocket is in orbit \xf0\x9f again.\n")
        assert infer_word_counts("--file", tmp_path / name, "--encoding-errors", "replace") == [("1", 2)]
    (tmp_path / "papers.txt").write_text("PMID- 7\nTI  - rocket\nAB  - orbit\n\nPMID- 8\nTI  - oven\n")
    assert infer_word_counts("--file", tmp_path / "papers.txt") == [("7", 2), ("8", 1)]
    assert infer_word_counts("--filename", "piped.csv", stdin="id,body\nc,oven\nd,orbit\n") == [("c", 1), ("d", 1)]
    jsonl = '{"id": "e", "text": "oven", "tokens": ["rocket", "orbit"]}\n{"id": "f", "text": "oven"}\n'
    assert infer_word_counts("--filename", "piped.jsonl", stdin=jsonl) == [("e", 2), ("f", 1)]
    assert (client.corpora(), client.jobs()) == (corpora, jobs)


def test_batch_saves_scored_table(run_cli, tmp_path):
    (tmp_path / "new.csv").write_text("id,body\na,rocket orbit\nb,zzzz\n")
    flags = "-m", "synthetic", "--outlier-threshold", 1, "--indicators"
    output = run_cli("batch", tmp_path / "new.csv", *flags, "-o", tmp_path / "scored.csv").stdout
    assert "theta_4,has_0" in (tmp_path / "scored.csv").read_text() and "1 have no topic" in output
    corpus_flags = "-m", "synthetic", "--corpus", output.split()[-1]
    assert run_cli("topics", *corpus_flags).stdout.splitlines()[-1].split() == ["none", "-", "1", "-", "No", "topic"]
    assert [item["id"] for item in run_cli("documents", "--topic", "none", *corpus_flags, "--json")] == ["b"]


def test_export_accepts_report_options(run_cli, corpus, tmp_path):
    output = run_cli("export", "report.html", "--quotes", "-m", "synthetic", "-o", tmp_path / "report.html", "--json")
    assert any(text[:60] in Path(output["path"]).read_text() for text in corpus.texts)


def test_errors_print_message_and_set_exit_status(run_cli):
    assert "[unknown_model]" in run_cli("topics", "-m", CONTROL_TEXT.replace("/", ""), status=1).stderr
    assert "TOPICD_API_KEY" in run_cli("models", status=1, key="").stderr
    assert run_cli("train", CONTROL_TEXT, "--json", status=1).stdout == ""
    assert "[corpus_too_small]" in run_cli("train", "-", stdin="one line\n", status=1).stderr
    assert "topics:" in run_cli("train", "-", "--topics", "1", stdin="one line\n", status=2).stderr
    run_cli("merge", "1+2", status=2)
    run_cli("words", 1, CONTROL_TEXT.replace("\u202e", ""), status=2)


def test_broken_pipe_exits_without_message(keyed_service, client, model):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    command = [TOPICD_EXECUTABLE, "topics", "-m", "synthetic", "--url", client.url]
    env = build_environment(keyed_service.directory, TOPICD_API_KEY=KEY)
    result = subprocess.run(command, env=env, stdout=write_fd, stderr=subprocess.PIPE)
    os.close(write_fd)
    assert (result.returncode, result.stderr) == (141, b"")


def list_imported_modules(code, env=None):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {code}"
    result = subprocess.run([sys.executable, "-P", "-c", script], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return set(result.stderr.split())


def test_help_and_client_import_no_server_modules():
    assert not list_imported_modules("import topicd; from topicd.app.cli.main import cli; cli(['--help'])") & {
        "torch",
        "numpy",
    }
    assert not list_imported_modules("import topicd; topicd.Client()") & {
        "torch",
        "fastapi",
        "sqlalchemy",
        "scipy",
        "pandas",
    }


def test_flag_schemas_and_file_readers_import_no_slow_library():
    modules = "topicd.app.schemas.options, topicd.app.schemas.corrections, topicd.app.cli.local_documents"
    assert not list_imported_modules(f"import {modules}") & {"scipy", "sqlalchemy", "pandas", "fastapi"}


def test_local_infer_needs_no_key_torch_or_subprocess(keyed_service, model):
    # httpcore imports trio if it is installed, as it is for Selenium, and trio runs ldconfig.
    code = "sys.modules['trio'] = None; "
    code += "import subprocess; subprocess.Popen.__init__ = None; from topicd.app.cli.main import cli; "
    env = build_environment(keyed_service.directory, **keyed_service.settings)
    assert "torch" not in list_imported_modules(code + "cli(['infer', 'rocket', '-m', 'synthetic'])", env)


def test_query_command_creates_no_data_directory(tmp_path):
    result = subprocess.run(
        [TOPICD_EXECUTABLE, "topics"], env=build_environment(tmp_path), capture_output=True, text=True
    )
    assert result.returncode == 1 and "topicd train" in result.stderr and not list(tmp_path.iterdir())


def test_sigint_cancels_job_and_stops_child_processes(tmp_path, corpus):
    (tmp_path / "texts.txt").write_text("\n".join(corpus.texts))
    master_fd, terminal_fd = pty.openpty()
    process = subprocess.Popen(
        [TOPICD_EXECUTABLE, "train", tmp_path / "texts.txt", "--steps", "1000000"],
        env=build_environment(tmp_path, TERM="xterm"),
        stderr=terminal_fd,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal_fd)
    try:
        output = b""
        while b"starting" not in output:
            output += os.read(master_fd, 4096)
        children = wait_until(lambda: psutil.Process(process.pid).children(recursive=True))
        os.killpg(process.pid, signal.SIGINT)
        with suppress(OSError):  # Linux raises EIO once the last process has closed the terminal.
            while chunk := os.read(master_fd, 4096):
                output += chunk
        assert process.wait(30) == 130
    finally:
        process.kill()
        os.close(master_fd)
    assert "━".encode() in output and b"Traceback" not in output
    assert len(children) == 2 and not any(child.is_running() for child in children)
    assert Service(tmp_path).execute_sql("SELECT status FROM jobs") == [("cancelled",)]
