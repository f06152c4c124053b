"""Read a capture's pstats files with pstats itself."""

import pstats
from pathlib import Path


def table(path, role):
    return pstats.Stats(str(Path(path) / f"{role}.pstat")).stats


def calls(path, role, name):
    return sum(row[1] for key, row in table(path, role).items() if key[2] == name)


def seconds(path, role, name):
    return sum(row[3] for key, row in table(path, role).items() if key[2] == name)


def callers(path, role, name):
    (row,) = (row for key, row in table(path, role).items() if key[2] == name)
    return {caller[2]: edge[0] for caller, edge in row[4].items()}


def own_frames(path):
    """Whatever in any of the capture's files is procprof's own."""
    return {
        key
        for file in Path(path).rglob("*.pstat")
        for key in pstats.Stats(str(file)).stats
        if "<procprof>" in key[0] or "/procprof/" in key[0]
    }
