"""`trionet bench --against`: it measures the code that it is given, and judges it fairly."""

import ast
import json
import shutil
from pathlib import Path

import pytest

import trionet
from trionet._bench.against import compare
from trionet._bench.against.checkout import Checkout
from trionet._cli import main

PACKAGE = Path(trionet.__file__).parent


def bench(capsys, *args):
    with pytest.raises(SystemExit) as exit:
        main(["bench", *map(str, args)])
    return exit.value.code, *capsys.readouterr()


def test_the_other_side_is_the_code_in_the_folder(capsys, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "trionet", ignore=shutil.ignore_patterns("_bench"))
    with (tmp_path / "trionet/__init__.py").open("a") as file:
        file.write("\nraise SystemExit(3)\n")
    code, out, _ = bench(capsys, "--against", tmp_path, "--case=sim", "--seconds=1")
    assert code == 0
    assert out.count("Not measured") == 2
    assert "the run sim-1 failed" in out
    assert str(PACKAGE.parent) + "." not in out


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--against=no-such-commit"], "neither a folder"),
        (["--against=.", "--case=tiny"], "no case is named 'tiny'"),
        (["--json"], "--against COMMIT"),
        (["--seconds=1", "sim"], "put the options after sim"),
    ],
)
def test_a_mistake_is_named(capsys, args, words):
    code, _, err = bench(capsys, *args)
    assert code == 2
    assert words in err


def judged(capsys, monkeypatch, case, figures):
    monkeypatch.setattr(
        Checkout,
        "run",
        lambda self, name, **options: figures(self.folder == PACKAGE.parent, options),
    )
    args = ["--against", PACKAGE.parent, "--case", case]
    return json.loads(bench(capsys, *args, "--json")[1])["rows"][0], bench(capsys, *args)[1]


def test_a_ratio_is_the_median_of_the_rounds(capsys, monkeypatch):
    def figures(today, options):
        return {"cpu": ([1, 9, 1.5] if today else [2, 3, 6])[options["seed"]], "counts": True}

    row, shown = judged(capsys, monkeypatch, "reference", figures)
    assert (row["ratios"], row["ratio"], row["met"]) == ([0.5, 3, 0.25], 0.5, True)
    assert "0.250 to 3.000" in shown
    assert judged(capsys, monkeypatch, "inputs", figures)[0]["met"] is False


def test_when_one_server_sheds_load_both_run_on_a_slower_clock(capsys, monkeypatch):
    def figures(today, options):
        return {"cpu": 1 / options["speed"], "counts": today or options["speed"] < 1}

    row, _ = judged(capsys, monkeypatch, "reference", figures)
    assert (row["speed"], row["ratios"]) == (0.5, [1, 1, 1])


def test_a_server_that_never_keeps_up_meets_no_target(capsys, monkeypatch):
    def figures(today, options):
        return {"cpu": 1 if today else 100, "counts": not today}

    row, shown = judged(capsys, monkeypatch, "reference", figures)
    assert (row["speed"], row["met"]) == (compare.SPEEDS[-1], False)
    assert "Does not count" in shown


def test_the_measured_side_imports_only_public_names_and_the_movement():
    modules, seen, private = ["trionet._bench.against.__main__"], set(), set()
    while modules:
        module = modules.pop()
        path = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
        if module in seen or not path.exists():
            continue
        seen.add(module)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("trionet._bench"):
                modules += [node.module, *(f"{node.module}.{name.name}" for name in node.names)]
            elif isinstance(node, ast.ImportFrom) and "._" in node.module:
                private |= {name.name for name in node.names}
    assert "trionet._bench.replication.server" in seen
    assert private == {"Wander"}
