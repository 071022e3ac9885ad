"""The pytest plugin: the `network` fixture, scenario files as tests, and many seeds.

pytest loads this in every project of the environment. It is therefore installed as a copy, the
top-level module `pytest_trionet`, and imports trionet only for a test that uses it.
Reinstall the package after changing this file.
"""

import inspect
import os
import re
import shlex
import subprocess
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from trionet.sim import Network

_SEED = pytest.StashKey[int]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trionet")
    group.addoption(
        "--trionet-seeds",
        type=int,
        default=1,
        metavar="N",
        help="run each scenario, and each test on the simulated network, with N seeds",
    )
    group.addoption(
        "--trionet-seed",
        type=int,
        metavar="SEED",
        help="the first seed (by default 0, or a scenario's own)",
    )
    parser.addini(
        "trionet_scenarios",
        "folders whose .toml files are scenarios, to be run as tests",
        type="paths",
        default=[],
    )


def pytest_configure(config: pytest.Config) -> None:
    if not 1 <= config.getoption("trionet_seeds") <= 100_000:
        raise pytest.UsageError("--trionet-seeds is from 1 to 100,000")
    if (config.getoption("trionet_seed") or 0) < 0:
        raise pytest.UsageError("--trionet-seed is 0 or more")
    for folder in config.getini("trionet_scenarios"):
        if not folder.is_dir():
            raise pytest.UsageError(f"trionet_scenarios: there is no folder {folder}")


def _seeds(config: pytest.Config, default: int) -> range:
    chosen = config.getoption("trionet_seed")
    first = default if chosen is None else chosen
    return range(first, first + config.getoption("trionet_seeds"))


def _typed(item: pytest.Item) -> str:
    """The path of the item's file, from where pytest was started."""
    here = item.config.invocation_params.dir
    return str(item.path.relative_to(here) if item.path.is_relative_to(here) else item.path)


def _command(*words: str) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


# The network fixture.


@pytest.fixture
def trionet_seed(request: pytest.FixtureRequest) -> int:
    """The seed of this run of the test. Using it makes --trionet-seeds repeat the test."""
    seed: int = getattr(request, "param", _seeds(request.config, 0)[0])
    request.node.stash[_SEED] = seed
    return seed


@pytest.fixture
def _trionet_runner(request: pytest.FixtureRequest) -> None:
    if not _is_async(request.node):
        pytest.fail("a test that uses trionet's `network` must be `async def`", pytrace=False)
    if not _has_pytest_trio(request.config):
        pytest.fail("trionet's `network` needs pytest-trio: pip install pytest-trio", pytrace=False)
    if rival := _rival_runner(request):
        pytest.fail(f"trionet's `network` runs under pytest-trio, but {rival}", pytrace=False)


def _rival_runner(request: pytest.FixtureRequest) -> str | None:
    """Which other plugin has claimed this async test or its fixtures, and what to change."""
    config, plugins = request.config, request.config.pluginmanager
    if plugins.has_plugin("asyncio"):
        if (config.getoption("asyncio_mode", None) or config.getini("asyncio_mode")) == "auto":
            return (
                "asyncio_mode = auto gives every async test to pytest-asyncio. Set asyncio_mode = "
                "strict and mark the asyncio tests with @pytest.mark.asyncio, or run these tests "
                "apart with --asyncio-mode=strict"
            )
        if request.node.get_closest_marker("asyncio"):
            return "this test is marked for pytest-asyncio. Remove its `asyncio` mark"
    if "anyio_backend" in request.fixturenames:
        return (
            "anyio's plugin has claimed this test. Remove its `anyio` mark and any anyio_mode = "
            "auto, or run these tests apart with -p no:anyio"
        )
    return None


@pytest.fixture
async def network(_trionet_runner: None, trionet_seed: int) -> "AsyncIterator[Network]":
    """A trionet.sim network in virtual time."""
    from trionet.sim import open_network

    async with open_network(seed=trionet_seed) as net:
        yield net


def _is_async(item: Any) -> bool:
    function = getattr(item, "obj", None)
    return inspect.iscoroutinefunction(function) or hasattr(function, "hypothesis")


def _has_pytest_trio(config: pytest.Config) -> bool:
    plugins = config.pluginmanager.get_plugins()
    return any(getattr(plugin, "__name__", "") == "pytest_trio.plugin" for plugin in plugins)


def _run_in_virtual_time(test: Callable[..., Any], *, clock: Any = None, **options: Any) -> Any:
    __tracebackhide__ = True
    import trio
    import trio.testing

    return trio.run(test, clock=clock or trio.testing.MockClock(autojump_threshold=0), **options)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    seeds = _seeds(metafunc.config, 0)
    if len(seeds) == 1 or "trionet_seed" not in metafunc.fixturenames:
        return
    # A test that chooses its own seeds keeps them. pytest reads its marks after this hook.
    for mark in metafunc.definition.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs.get("argnames", ())
        if "trionet_seed" in (re.split(r"[\s,]+", names) if isinstance(names, str) else names):
            return
    try:
        metafunc.parametrize("trionet_seed", seeds, indirect=True, ids="seed{}".format)
    except (ValueError, pytest.Collector.CollectError) as error:
        # The only sign that a project's own hook or fixture has chosen them.
        if "duplicate" not in str(error):
            raise


def pytest_itemcollected(item: pytest.Item) -> None:
    # A project's own fixture named `network` does not bring in _trionet_runner.
    uses_ours = "_trionet_runner" in getattr(item, "fixturenames", ())
    if uses_ours and _is_async(item) and _has_pytest_trio(item.config):
        item.add_marker(pytest.mark.trio(run=_run_in_virtual_time), append=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    seed = item.stash.get(_SEED, None)
    if report.failed and seed is not None:
        test = "::".join([_typed(item), *item.nodeid.split("::")[1:]])
        test = re.sub(
            rf"\[seed{seed}\]$|(?<=\[)seed{seed}-|-seed{seed}(?=[-\]])", "", test, count=1
        )
        text = f"Seed {seed}. To repeat: {_command('pytest', test, f'--trionet-seed={seed}')}"
        if hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("trionet", text)  # type: ignore[union-attr]
        else:
            report.sections.append(("trionet", text))
    return report


# Scenario files.


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".toml" or file_path.name == "pyproject.toml":
        return None
    if (
        file_path.name.endswith(".scenario.toml")
        or any(map(file_path.is_relative_to, parent.config.getini("trionet_scenarios")))
        or (parent.session.isinitpath(file_path) and b"[[clients]]" in file_path.read_bytes())
    ):
        return ScenarioFile.from_parent(parent, path=file_path)
    return None


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        name = self.path.stem.removesuffix(".scenario")
        seeds = _seeds(self.config, self._own_seed())
        for seed in seeds:
            title = f"{name}[seed{seed}]" if len(seeds) > 1 else name
            yield ScenarioItem.from_parent(self, name=title, seed=seed)

    def _own_seed(self) -> int:
        from trionet._errors import UsageError
        from trionet.sim._lab.source import read_source

        try:
            seed = read_source(self.path).table.get("seed")
        except UsageError:
            return 0  # the test will say what is wrong, and the others still run
        return seed if isinstance(seed, int) else 0


class ScenarioItem(pytest.Item):
    obj = None  # pytest-trio's trio_mode reads this on every item

    def __init__(self, *, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = seed

    def runtest(self) -> None:
        from trionet._errors import UsageError
        from trionet.sim import run_scenario
        from trionet.sim._lab.result import disconnects_of, hints_of

        try:
            result = run_scenario(self.path, seed=self.seed)
        except UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if not result.passed:
            command = _command("trionet", "run", _typed(self), "--seed", str(self.seed))
            lines = [*result.failures, *hints_of(result), *map(str, disconnects_of(result)[:10])]
            pytest.fail(
                "\n".join([*lines, f"Seed {self.seed}. To repeat: {command}"]), pytrace=False
            )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"scenario {self.name}"
