"""What a function is called in tables, pictures and patterns."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from procprof.model.profile import BUILTIN_FILE, Function

_METHOD = re.compile(r"<method '([^']+)' of '([^']+)' objects>")
_FUNCTION = re.compile(r"<(?:built-in (?:method|function) |function )?([\w.]+)(?: .*)?>")


def short_name(function: Function) -> str:
    """The qualified name, or for a builtin a label such as `epoll.poll` or `hash`."""
    return split_builtin(function.name)[1] if function.file == BUILTIN_FILE else function.name


def bare_name(function: Function) -> str:
    return short_name(function).rpartition(".")[2]


@lru_cache(maxsize=8192)
def split_builtin(name: str) -> tuple[str, str]:
    """The module and the label in cProfile's name for a builtin."""
    if method := _METHOD.fullmatch(name):
        module, _, owner = method[2].rpartition(".")
        return module or "builtins", f"{owner}.{method[1]}"
    if function := _FUNCTION.fullmatch(name):
        return function[1].rpartition(".")[0] or "builtins", function[1].removeprefix("builtins.")
    return "builtins", name


def display_names(functions: Sequence[Function]) -> list[str]:
    """A name gets its line, as in `__hash__:567`, where it would not tell functions apart."""
    namesakes = Counter(function[:2] for function in functions)
    return [
        f"{function.name}:{function.line}"
        if function.line and (namesakes[function[:2]] > 1 or _says_little(function.name))
        else short_name(function)
        for function in functions
    ]


def _says_little(name: str) -> bool:
    return name.startswith(("__", "<")) and "." not in name and name != "<module>"
