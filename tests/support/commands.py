"""Run the real `procprof` command."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

INSTALLED = os.environ.get("PROCPROF_COMMAND")
PROCPROF = [INSTALLED] if INSTALLED else [sys.executable, "-m", "procprof"]
SUPPORT = Path(__file__).parent
ENV = os.environ | {"PYTHONPATH": os.pathsep.join([str(SUPPORT), os.environ.get("PYTHONPATH", "")])}
"""The environment in which a program can import `workloads`."""
SAMPLES = Path(__file__).parents[3] / "shared" / "data"

needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="no sample profiles")


def write(folder, text, name="job.py"):
    (folder / name).write_text(textwrap.dedent(text))
    return name


def procprof(*arguments, status=0, timeout=120, **options):
    command = [*PROCPROF, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def procprof_json(*arguments, **options):
    return json.loads(procprof(*arguments, "--json", **options).stdout)


def refusal(*arguments, status=1, **options):
    """The one line with which the command fails."""
    line, *more = procprof(*arguments, status=status, **options).stderr.splitlines()
    assert not more, "\n".join([line, *more])
    return line
