"""Recognise a single profile file by its contents, whatever it is called."""

import re
from collections.abc import Iterator
from dataclasses import replace
from operator import sub
from pathlib import PurePosixPath

from procprof.agent.notices import notice
from procprof.errors import DamagedFileError
from procprof.formats.packed_json import unpack
from procprof.formats.pstats import looks_like_pstats, profile_from_pstats
from procprof.formats.pyinstrument import looks_like_session, profile_from_session
from procprof.profile.functions import bare_name, short_name
from procprof.profile.model import Labels, Part, Profile
from procprof.profile.stored import profile_from_json

_PROFILE_SUFFIX = re.compile(
    r"\.(pstats?|prof|profile|cprof|cprofile|stats|pyisession)(\.gz)?$", re.I
)
_PRINTED_TABLE = re.compile(rb"\d function calls|ncalls +tottime")
# Functions that run only in a role's own process, as opposed to on importing its module.
# Each role's module is `distributed.ROLE`.
_SIGNS_OF_ROLE = {
    "scheduler": "heartbeat_worker handle_worker add_worker _transition transitions",
    "worker": "heartbeat handle_stimulus handle_scheduler execute apply_function _run_task",
    "nanny": "instantiate start_unsafe _on_worker_exit",
    "client": "_graph_to_futures _handle_report _heartbeat gather submit compute get",
}


def may_be_profile(name: str, start: bytes) -> bool:
    """Whether a file among others is worth reading, and a warning if it cannot be read."""
    known = looks_like_pstats(start) or looks_like_session(start)
    return known or _PROFILE_SUFFIX.search(name) is not None


def profile_from_file(name: str, data: bytes) -> Profile:
    """The role comes from the contents, or else from the name."""
    if not data:
        raise DamagedFileError("it is empty")
    if looks_like_pstats(data) or looks_like_session(data):
        profile = (profile_from_pstats if looks_like_pstats(data) else profile_from_session)(data)
        labels = Labels(role=_role(profile, name))
        return replace(profile, parts=[Part(labels, part.calls) for part in profile.parts])
    if _PRINTED_TABLE.search(data[:4096].replace(b"\0", b"")):
        raise DamagedFileError(
            "it is the text that print_stats prints, not a profile. Save a real one with "
            "`python -m cProfile -o FILE` or `Profile.dump_stats(FILE)`"
        )
    raise DamagedFileError(
        "it is of an unknown file type. Give a capture directory, a pstats file, "
        "or a directory or zip of them"
    )


def doubts(name: str, profile: Profile) -> Iterator[str]:
    """From Python 3.12, cProfile follows all threads on one stack, and mixes up their calls."""
    for pairs in (part.calls.pairs() for part in profile.parts):
        costs = pairs.costs
        excesses = zip(map(sub, costs["self_ns"], costs["total_ns"]), pairs.function, strict=True)
        excess_ns, function = max(excesses, default=(0, 0))
        if excess_ns > max(sum(costs["self_ns"]) / 1000, 1e6):
            culprit = short_name(profile.functions[function])
            yield notice("mixed-threads", path=PurePosixPath(name).name, culprit=culprit)


def profile_from_snapshot(data: bytes) -> Profile:
    return profile_from_json(unpack(data).get("profile"))


def process_name(file_name: str) -> str:
    name = PurePosixPath(file_name).name
    return _PROFILE_SUFFIX.sub("", name).removesuffix(".json.gz").removesuffix(".gz") or name


def _role(profile: Profile, file_name: str) -> str:
    ran = {(f.module, bare_name(f)) for f in profile.functions if f.module.startswith("distrib")}
    seen = [
        role
        for role, names in _SIGNS_OF_ROLE.items()
        if any((f"distributed.{role}", name) in ran for name in names.split())
    ]
    named = [role for role in _SIGNS_OF_ROLE if role in PurePosixPath(file_name).name.lower()]
    return next(iter([role for role in seen if role in named] or seen or named), "process")
