"""Find the functions that a PATTERN means: a topic, a name, a glob or `re:REGEX`."""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import translate

from procprof.errors import ProcprofError
from procprof.profile.functions import Function, bare_name, display_names, short_name, where

SUGGESTIONS = 4


class NoMatchError(ProcprofError):
    """A selector that finds nothing in one role. Another role may have it."""


def matching(pattern: str, functions: Sequence[Function]) -> frozenset[int]:
    if pattern.startswith("re:"):
        return where(_regex_test(pattern[3:]), functions)
    found = in_topic(pattern, functions) if pattern in TOPICS else frozenset()
    name = pattern.removeprefix("name:")
    found = found or where(_name_test(name), functions)
    if not found and any(sign in name for sign in "*?["):
        return where(_glob_test(name), functions)
    return found


def in_topic(topic: str, functions: Sequence[Function]) -> frozenset[int]:
    modules = {function.module for function in functions}
    tests = {
        module: _any_glob(names.split())
        for glob, names in TOPICS[topic].items()
        for module in filter(_any_glob([glob]), modules)
    }
    return where(lambda f: f.module in tests and tests[f.module](bare_name(f)), functions)


def pattern_for(functions: Sequence[Function], function: int) -> str:
    """The shortest pattern that means this function alone, as far as one can."""
    module, _, _, line = functions[function]
    name, bare = short_name(functions[function]), bare_name(functions[function])
    namesakes = [other for other in functions if bare in other.name]
    for pattern in (name, f"{module}:{name}", f"{module}:{name}:{line}"):
        if len(where(_name_test(pattern), namesakes)) == 1:
            break
    else:
        pattern = name
    is_plain = pattern not in TOPICS and not pattern.startswith(("re:", "name:", "-"))
    return pattern if is_plain else f"name:{pattern}"


def _any_glob(globs: Iterable[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(translate, globs))).match


def _regex_test(expression: str) -> Callable[[Function], object]:
    try:
        search = re.compile(expression).search
    except (re.error, OverflowError, RecursionError) as error:
        raise ProcprofError(
            f'"{expression}" is not a regular expression: {error}. Correct it, or drop "re:".'
        ) from error
    return lambda f: any(map(search, (f.name, short_name(f), f"{f.module}:{short_name(f)}")))


def _name_test(pattern: str) -> Callable[[Function], object]:
    """`[MODULE:]NAME[:LINE]`, where NAME may leave off what it is defined in."""
    parsed = re.fullmatch(r"(?:([^:]+):)??([^:]+)(?::(\d{1,18}))?", pattern)
    module, name, line = parsed.groups() if parsed else (None, pattern, None)
    ending = f".{name}"

    def test(function: Function) -> bool:
        short = short_name(function)
        return pattern in (function.name, short) or (
            f".{function.module}.{short}".endswith(ending)
            and (module is None or f".{function.module}".endswith(f".{module}"))
            and (line is None or int(line) == function.line)
        )

    return test


def _glob_test(glob: str) -> Callable[[Function], object]:
    match = _any_glob([glob])
    separators = [sign for sign in ":." if sign in glob]

    def test(function: Function) -> bool:
        short, bare = short_name(function), bare_name(function)
        placed = [function.module + sign + name for sign in separators for name in (short, bare)]
        return any(map(match, (function.name, short, bare, *placed)))

    return test


def no_match(pattern: str, functions: Sequence[Function], qualified: bool) -> str:
    """Why nothing matches, and what to try."""
    from difflib import get_close_matches

    if pattern in TOPICS:
        present = [topic for topic in TOPICS if in_topic(topic, functions)]
        return f'Nothing ran under the topic "{pattern}". ' + (
            f"Topics here: {', '.join(present)}." if present else "`procprof top` lists what ran."
        )
    wanted = pattern.removeprefix("re:").removeprefix("name:")
    wanted = re.sub(r":\d+$", "", wanted).rpartition(":")[2]
    bare = wanted.rpartition(".")[2]
    labels = display_names(functions)
    namesakes = list(
        dict.fromkeys(
            label if qualified else f"{function.module}:{label}"
            for function, label in zip(functions, labels, strict=True)
            if bare_name(function) == bare
        )
    )
    if namesakes and not qualified and bare != wanted:
        return (
            f'No function matches "{pattern}": plain pstats files have no class names. '
            f"Use {bare}, or one of {', '.join(namesakes[:8])}."
        )
    names = {*map(short_name if "." in wanted else bare_name, functions), *TOPICS}
    nearest = namesakes[:SUGGESTIONS] + get_close_matches(wanted, names, SUGGESTIONS, 0.6)
    nearest = nearest or get_close_matches(wanted, names, SUGGESTIONS, 0)
    listed = ", ".join(list(dict.fromkeys(nearest))[:SUGGESTIONS])
    return f'No function matches "{pattern}". Nearest: {listed}.'


# Each entry is a glob for the module, and globs for the names without their classes.
TOPICS: dict[str, dict[str, str]] = {
    "transitions": {
        "distributed.scheduler": "transitions _transitions transition _transition",
        "distributed.worker_state_machine": "_transitions _transition",
        "distributed.worker": "transitions transition _transitions _transition",
    },
    "comms": {
        "distributed.comm.*": "read write to_frames from_frames _to_frames _from_frames",
        "distributed.batched": "send _background_send",
        "tornado.iostream": "_handle_events",
    },
    "serialization": {
        "distributed.protocol.core": "dumps loads",
        "distributed.protocol.pickle": "dumps loads",
        "distributed.protocol.serialize": "serialize* deserialize* nested_deserialize merge_and_*",
        "distributed.protocol.compression": "maybe_compress decompress",
    },
    "update-graph": {
        "distributed.scheduler": "update_graph* _create_taskstate_from_graph _materialize_graph",
        "distributed.client": "_graph_to_futures",
        "dask.order": "order",
    },
    "stealing": {
        "distributed.stealing": "[a-z_]*",
        "distributed.worker_state_machine": "_handle_steal_request",
    },
    "tasks": {
        "distributed.worker": "apply_function* _run_task* _run_actor*",
        "dask.local": "execute_task",
    },
    "spill": {
        "zict.buffer": "fast_to_slow slow_to_fast",
        "distributed.spill": "evict",
        "distributed.worker_memory": "_spill",
    },
    "shuffle": {
        "distributed.shuffle.*": "[a-z_]*",
        "dask.dataframe.shuffle": "shuffle_group* partitioning_index set_partitions_pre collect",
        "dask*._shuffle": "_shuffle_group operation",
    },
}

# The order in which time is given to topics where one runs under another.
INNERMOST_FIRST = (
    *("serialization", "spill", "stealing", "transitions"),
    *("update-graph", "comms", "shuffle", "tasks"),
)
