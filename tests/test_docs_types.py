"""The manual's code passes a type checker, with the types that the library gives."""

import subprocess
import sys

from test_docs import PAGES, ROOT, code_of

IDIOMS = """
import trionet

def draw(client: trionet.Client | trionet.BlockingClient, frame: trionet.Frame) -> list[int]:
    for entities in (client.view(), client.latest(), frame.entities):
        if me := entities.get(client.self_id):
            print(me.position, entities[client.self_id].position)
    client.view().get("me")  # type: ignore[call-overload]
    return sorted(client.view())
"""


def test_every_example_passes_mypy(tmp_path):
    examples = {page.stem: code_of(page) for page in PAGES} | {"idioms": IDIOMS}
    examples["tutorial"] = code_of(ROOT / "docs/tutorial.md", "py")
    for name, code in examples.items():
        (tmp_path / f"page_{name.replace('-', '_')}.py").write_text(code, "utf-8")
    options = ["--check-untyped-defs", "--warn-unused-ignores", "--follow-imports=silent"]
    options += ["--disable-error-code=import-untyped"]  # not every library has types
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--config-file=", *options, *tmp_path.glob("*.py")],
        cwd=ROOT,  # for its cache
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
