"""Run the command line in this process, on the released fixtures."""

import io
import os
import shutil
import sys
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from procprof.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
TERMINAL = {"COLUMNS": "100", "LINES": "50", "NO_COLOR": "1", "TERM": "xterm"}


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


def lay_out(folder):
    for engine in ("cprofile", "trace", "sample"):
        with zipfile.ZipFile(FIXTURES / f"format-1-{engine}.zip") as archive:
            archive.extractall(folder / engine)
    shutil.copy(FIXTURES / "format-1-bundle.zip", folder / "bundle.zip")
    shutil.copy(folder / "cprofile" / "worker.pstat", folder / "plain.pstat")
    return folder


def run(command):
    streams = [io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n") for _ in range(2)]
    with (
        mock.patch.object(sys, "argv", ["procprof", *command.split()]),
        mock.patch.dict(os.environ, TERMINAL),
        redirect_stdout(streams[0]),
        redirect_stderr(streams[1]),
    ):
        os.environ.pop("FORCE_COLOR", None)
        status = 0
        try:
            main()
        except SystemExit as stop:
            status = stop.code
    for stream in streams:
        stream.flush()
    return Result(status, *(stream.buffer.getvalue().decode() for stream in streams))
