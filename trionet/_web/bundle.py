"""Where the built JavaScript is: in the wheel, or else made now."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

from trionet._errors import UsageError
from trionet._web.esbuild import JS, BundleError, build

BUILT = JS / "dist"
"""Only a wheel that was built with Node has it."""
CLIENT = BUILT / "trionet.js"


@functools.cache
def football_page() -> Path:
    """A folder with the page's files, and `main.js`. It lasts as long as this process."""
    if (BUILT / "football").is_dir():
        return BUILT / "football"
    folder = Path(tempfile.mkdtemp(prefix="trionet-page-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        build(folder)
    except BundleError as error:
        raise UsageError(
            "this trionet was installed without its web page. Building that needs Node 20 or "
            f"later, and npm with a registry that it can reach: {error}"
        ) from None
    return folder / "football"
