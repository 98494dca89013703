"""`python -m benchmarks.isolated MODULE.FUNCTION DIRECTORY` calls one function of this package.

It reads the keyword arguments from DIRECTORY/arguments.json, and writes the return value to DIRECTORY/result.json.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    module_name, function_name = sys.argv[1].split(".")
    directory = Path(sys.argv[2])
    function = getattr(import_module(f"benchmarks.isolated.{module_name}"), function_name)
    result = function(**json.loads((directory / "arguments.json").read_text()))
    (directory / "result.json").write_text(json.dumps(result))
