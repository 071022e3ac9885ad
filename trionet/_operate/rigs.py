"""Finds the rig that a command names."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trionet._errors import UsageError
from trionet.sim import Rig
from trionet.sim._lab.loading import find_rig
from trionet.sim._lab.mistakes import blaming


def load_rig(reference: str, params: Mapping[str, Any]) -> Rig:
    """From a module in the working directory, or an installed one."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", reference) or ".py:" in reference:
        raise UsageError(f"name the rig as MODULE:NAME, without .py, not {reference!r:.80}")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    with blaming(reference):
        rig = find_rig(reference, params)()
    if not isinstance(rig, Rig):
        raise UsageError(f"{reference} returned {rig!r:.60}, not a Rig")
    return rig
