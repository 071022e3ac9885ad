"""Runs the commands as processes, and reads a metrics port."""

import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

HERE = Path(__file__).parent
COMMAND = [sys.executable, "-m", "trionet"]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def trionet_command(*args):
    command = [*COMMAND, *map(str, args)]
    return subprocess.run(command, cwd=HERE, capture_output=True, text=True, timeout=90)


@contextmanager
def served(*args, **environment):
    """Yields the process, with its `port` and `metrics` port."""
    command = [*COMMAND, "serve", *map(str, args), "--port", "0", "--metrics-port", "0"]
    env = os.environ | environment
    with subprocess.Popen(command, cwd=HERE, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.port = int(next(process.stdout).removeprefix("listening on 127.0.0.1:"))
            process.key = next(process.stdout).split()[-1]
            line = next(line for line in process.stdout if line.startswith("metrics"))
            process.metrics = int(re.search(r":(\d+)/", line)[1])
            yield process
        finally:
            process.kill()


def fetch(port, path):
    try:
        with _DIRECT.open(f"http://127.0.0.1:{port}{path}", timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


def scrape(port):
    """Samples by name, or by name and label."""
    families = text_string_to_metric_families(fetch(port, "/metrics")[1])
    return {
        (sample.name, *sample.labels.values()) if sample.labels else sample.name: sample.value
        for family in families
        for sample in family.samples
    }


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value
