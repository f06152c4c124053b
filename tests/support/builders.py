"""Profiles and captures with known figures, made from the model."""

import cProfile
from dataclasses import replace

from procprof.agent.measures import columns_of
from procprof.formats.packed_json import pack
from procprof.formats.pstats import pstats_bytes
from procprof.profile.functions import Function, split_builtin
from procprof.profile.merge import merge
from procprof.profile.model import Labels, Part, Profile
from procprof.profile.stacks import NO_PARENT, Stacks
from procprof.profile.stored import profile_to_json
from procprof.query.view import select
from procprof.store import layout
from procprof.store.manifest import Manifest, Process, manifest_to_bytes
from procprof.store.source import RoleProfile, Source

POLL = "~<method 'poll' of 'select.epoll' objects>"
SLEEP = "~<built-in method time.sleep>"
HASH = "~<built-in method builtins.hash>"
HOSTILE_NAMES = [
    '</script><script>window.pwned=1</script><b>"x"</b> & \\N \\l {a|b}',
    "=SUM(A1:A9)",
    "`odd` | [red]x[/red] @someone #1 $x$ \\",
    "\x1b[2Jclear\nline",
    "计算",
]


def function(text, shift=0):
    """`~BUILTIN`, or `[MODULE::]NAME[@@LINE]`."""
    if text.startswith("~"):
        return Function(split_builtin(text[1:])[0], text[1:], "~", 0)
    module, _, name = text.rpartition("::")
    name, _, line = name.partition("@@")
    module = module or "job"
    file = f"/env{shift}/site-packages/{module.replace('.', '/')}.py"
    file = f"<frozen {module}>" if module.startswith("importlib") else file
    return Function(module, name, file, int(line or 1) + shift)


def profile(paths, role="scheduler", *, whole=False, shift=0, **kind):
    """`paths` maps "a;b;c" to self seconds, or to (seconds, calls[, CPU seconds]).

    Or it maps (thread, prefix) to such paths. Only a `whole` profile keeps its stacks.
    """
    by_labels = paths if isinstance(next(iter(paths)), tuple) else {("main", ""): paths}
    functions, parts = {}, []
    for (thread, prefix), own in by_labels.items():
        rows, figures = {}, {}
        for path, cost in own.items():
            row = NO_PARENT
            for name in path.split(";"):
                place = functions.setdefault(function(name, shift), len(functions))
                row = rows.setdefault((row, place), len(rows))
                figures.setdefault(row, (1, 0, 0, 0))
            seconds, calls, cpu = (*cost, 0)[:3] if isinstance(cost, tuple) else (cost, 1, 0)
            figures[row] = (calls, 0, round(seconds * 1e9), round(cpu * 1e9))
        stacks = Stacks(
            *zip(*rows, strict=True),
            columns_of(("count", "resumes", "wall", "cpu"), figures.values()),
        )
        calls = stacks if whole else stacks.pairs()
        parts.append(Part(Labels(role=role, thread=thread, prefix=prefix), calls))
    kind = {"engine": "trace" if whole else "cprofile", **kind}
    return Profile(functions=list(functions), parts=parts, **kind)


def view(own, selection):
    source = Source("made up", Manifest("", "complete", own.engine))
    return select(source, "scheduler", RoleProfile(own, ()), selection)


def sampled(paths, role="scheduler"):
    kind = {"engine": "sample", "counts": "samples", "clocks": ("wall", "cpu")}
    return profile(paths, role, whole=True, **kind)


def write_capture(path, profiles, *, details=None, seconds=10, **facts):
    """`profiles` maps a process's name to its profile, or to None for a lost worker."""
    (path / layout.PROCESSES).mkdir(parents=True)
    processes = []
    for name, own in profiles.items():
        role = own.parts[0].labels["role"] if own else "worker"
        process = Process(name, role, name, started=0, stopped=seconds, roles=(role,))
        if own:
            (path / layout.process_snapshot(name)).write_bytes(_packed(own))
        else:
            process = replace(process, status="lost", reason="killed")
        processes.append(replace(process, **(details or {}).get(name, {})))
    kept = [own for own in profiles.values() if own]
    facts = {"state": "complete" if len(kept) == len(profiles) else "partial", **facts}
    engine = kept[0].engine if kept else "cprofile"
    manifest = Manifest(
        "id", engine=engine, started=0, stopped=seconds, processes=tuple(processes), **facts
    )
    if manifest.state != "running":
        for role in {own.parts[0].labels["role"] for own in kept}:
            (path / layout.role_profile(role)).write_bytes(_packed(merge(kept, role)))
    (path / layout.MANIFEST).write_bytes(manifest_to_bytes(manifest))
    return path


def _packed(own):
    return pack({"profile": profile_to_json(own)})


def write_one(path, paths, *, whole=False, **facts):
    return write_capture(path, {"scheduler": profile(paths, whole=whole)}, **facts)


def write_pstats(path, paths, **options):
    path.write_bytes(pstats_bytes(profile(paths, **options)))
    return path


def leaf():
    return sum(range(50))


def even(depth):
    return leaf() + odd(depth - 1)


def odd(depth):
    return leaf() + (even(depth - 1) if depth else 0)


def write_real_pstats(path, profiler=cProfile.Profile):
    """`leaf` has 60 calls, from `even` and `odd`, which call each other."""
    recorder = profiler()
    recorder.runctx("for _ in range(6): even(9)", {"even": even}, {})
    recorder.dump_stats(path)
    return path


def by_name(result, key="functions"):
    data = result if isinstance(result, dict) else result.to_dict()
    return {entry["name"]: entry for entry in data[key]}


def figures(result, field="self_seconds", key="functions"):
    return {name: entry[field] for name, entry in by_name(result, key).items()}
