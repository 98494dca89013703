"""Runs the code blocks of the README, the tutorial and the page on teaching verbatim."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import openpyxl
import pytest

from tests.support import forked_process
from tests.support.forked_process import ForkedPopen
from tests.support.service import Process, build_environment, select_topicd_command

ROOT = Path(__file__).parent.parent
SKIPPED_COMMANDS = {
    "./run test",  # It would run this test recursively.
    "./run demo",  # It trains on 17,000 paragraphs and never exits. tests/app/test_cli.py runs it on fewer.
}
SERVE_COMMANDS = {"./run serve", "topicd serve"}


def parse_steps(page):
    """Yield the language and text of each code block. `serve` never exits, so it is a separate step."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL):
        assert language in ("sh", "python", "text"), f"{page}: unsupported code block language {language!r}"
        script = ""
        for line in block.splitlines(keepends=True):
            command = line.partition("#")[0].strip()
            if command in SERVE_COMMANDS:
                yield from [(language, script), ("serve", "")]
                script = ""
            elif command not in SKIPPED_COMMANDS:
                script += line
        yield language, script


def write_wrapper_script(path, command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


class PageRunner:
    """Runs a page's code blocks in `directory`. The service uses a free port, to which curl redirects port 8000."""

    def __init__(self, directory, stack):
        self.directory, self._stack, self._url = directory, stack, None
        write_wrapper_script(directory / "run", [ROOT / "run"])
        if Process.use_fork_server:
            command = select_topicd_command()
            client = [sys.executable, "-P", forked_process.__file__, ForkedPopen.server_address]
            write_wrapper_script(directory / "topicd", [*client, *command])
        path = os.pathsep.join([str(directory), str(Path(sys.executable).parent), os.environ["PATH"]])
        self._environment = build_environment(directory, PATH=path, CURL_HOME=str(directory))

    def run_page(self, page):
        output, python_script = "", ""
        for language, text in parse_steps(page):
            if language == "serve":
                self.start_service()
            elif language == "sh":
                assert self._url or "curl" not in text
                output += self._run_command(["bash", "-euo", "pipefail", "-c", text])
            elif language == "python":
                python_script += text  # Runs as one script, after the page's shell commands.
        return output + self._run_command([sys.executable, "-c", python_script], TOPICD_URL=self._url)

    def start_service(self):
        if self._url is None:
            self.service = self._stack.enter_context(Process(self.directory, ["serve", "--port", "0"], {}, "log"))
            self._url = self.service.wait_for_log(r"Serving on (\S+) ")[1]
            address = self._url.removeprefix("http://")
            (self.directory / ".curlrc").write_text(f'fail\nnoproxy = "*"\nconnect-to = "localhost:8000:{address}"\n')

    def _run_command(self, command, **settings):
        env = self._environment | settings
        result = subprocess.run(command, cwd=self.directory, env=env, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0 and not re.search(r"Traceback|\wWarning", result.stderr), (command, result.stderr)
        return result.stdout


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    """The README trains without a service and then starts one, whose data directory the tutorial's commands share."""
    with ExitStack() as stack:
        yield PageRunner(tmp_path_factory.mktemp("docs"), stack)


def test_readme_commands_succeed(runner, corpus):
    (runner.directory / "reviews.csv").write_text("stars,review\n" + "".join(f"5,{text}\n" for text in corpus.texts))
    output = runner.run_page("README.md")
    assert "Top words" in output and '"job_id"' in output and '"theta"' in output


def test_tutorial_commands_succeed(runner):
    output = runner.run_page("docs/tutorial.md")
    assert "Top words" in output and "The nation's future" in output
    rows = list(openpyxl.load_workbook(runner.directory / "tidy-documents.xlsx").active.values)
    assert len(rows) > 1000 and rows[0][-1] == "theta_10"
    assert (runner.directory / "newer-model.zip").exists()
    # The service's worker ran the commands' jobs too.
    assert len(runner.service.find_events("started")) >= 3


def test_teaching_examples_succeed(runner):
    runner.start_service()
    output = runner.run_page("docs/teaching.md")
    assert "Parking" in output and "Tagged as: Billing" in output
    header, *rows = openpyxl.load_workbook(runner.directory / "survey-2-documents.xlsx").active.values
    codes = {row[0]: (row[header.index("parent")], row[header.index("label")]) for row in rows}
    assert codes["The room was dirty."] == ("Room", "Cleanliness")
    assert codes["The car park was full."] == ("Service", "Parking")
