"""Fuzz one target with atheris: python tests/link/fuzz/run.py NAME -max_total_time=120"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))
with atheris.instrument_imports(include=["trionet._protocol", "trionet._link"]):
    from link_targets import TARGETS, seeds

target = TARGETS[sys.argv[1]]
corpus = Path(tempfile.mkdtemp(prefix="trionet-fuzz-"))
for number, seed in enumerate(seeds()[target]):
    (corpus / str(number)).write_bytes(seed)
atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={corpus}/", *sys.argv[2:]], target)
atheris.Fuzz()
