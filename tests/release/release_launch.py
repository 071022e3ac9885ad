"""`FOLDER SCRIPT ARGS...`: run a program, and fail unless all of its trionet came from FOLDER."""

import os
import runpy
import sys
from pathlib import Path


def check_origin(folder):
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "trionet" and folder not in Path(module.__file__).parents:
            print(f"{name} came from {module.__file__}, not from {folder}", file=sys.stderr)
            os._exit(70)


if __name__ == "__main__":
    import trionet  # noqa: F401

    folder, sys.argv = Path(sys.argv[1], "trionet"), sys.argv[2:]
    check_origin(folder)
    try:
        if sys.argv[0] == "trionet":
            runpy.run_module("trionet", run_name="__main__")
        else:
            runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        check_origin(folder)
