import json
import subprocess
import sys

SCRIPT = """
import logging, sys
from topicd.core.logging_config import configure_logging, log_context
from topicd.core.settings import Settings
configure_logging(Settings(log_format=sys.argv[2]))
try:
    try:
        {}[sys.argv[1]]
    except KeyError as error:
        raise ValueError(sys.argv[1]) from error
except ValueError:
    with log_context(job_id="job_7"):
        logging.getLogger("topicd").exception("It failed")
"""


def capture_log(log_format):
    command = [sys.executable, "-P", "-c", SCRIPT, "private words", log_format]
    return subprocess.run(command, capture_output=True, text=True).stderr


def test_traceback_has_frames_and_types_but_no_message():
    log = capture_log("text")
    assert "It failed [job_7]" in log and "line 8" in log and "KeyError" in log and "ValueError" in log
    assert "private" not in log


def test_log_format_defaults_to_json_without_terminal():
    line = json.loads(capture_log("auto"))
    assert (line["level"], line["message"], line["job_id"]) == ("ERROR", "It failed", "job_7")
    assert "KeyError" in line["traceback"] and "private" not in line["traceback"]
