"""Take places and people out of names and messages."""

import re
from collections.abc import Callable, Iterable, Set

REMOVED = "…"
# Accounts and containers are often called these, and so are parts of Dask.
COMMONPLACE = frozenset(
    """admin app client core dask data distributed localhost main nanny process public python root
    scheduler shared test user worker""".split()  # noqa: SIM905
)
SHORTEST_NAME = 3

# A path may hold spaces, so everything after its start goes with it.
_PLACE = re.compile(
    r"""(?: (?<![a-z0-9])[a-z][a-z0-9+]{0,15}://
          | (?<![a-z0-9])[a-z]:[\\/]
          | \\\\[\w?.] | ~\w*[\\/]
          | (?<![<\[])[\\/][^\s\\/<>]+[\\/]
        ).*
      | (?<![\w.+:-])[\w.+:-]+@[\w.-]+
      | (?<!\d)\d{1,3}(?:[.-]\d{1,3}){3}(?!\d)(?::\d+)?
      | (?<![0-9a-f:])(?=[0-9a-f:]*\d)(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}(?![a-z0-9])
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_HOME = re.compile(r"[\\/](?:home\d*|users|documents and settings)[\\/]+([^\\/]+)[\\/]", re.I)
_PUNCTUATION = "()`\"',.:;"
_FIGURE = re.compile(r"\d{1,3}(,\d{3})*(\.\d+)?%?")
_EXCEPTION = re.compile(r"\(?[A-Z][A-Za-z]*(Error|Exception)\b")
_ALIAS = r"(?:scheduler|worker|client|process|nanny)(?:-\d+)?"
_WHO = re.compile(rf" \({_ALIAS}(, {_ALIAS})*( and \d+ more)?\)$")


def users_in(paths: Iterable[str]) -> set[str]:
    return {found[1] for path in paths if (found := _HOME.search(path))}


def without_places(text: str) -> str:
    """Paths, URLs, network addresses and `user@host`."""
    return _PLACE.sub(REMOVED, text)


def name_remover(names: Iterable[str]) -> Callable[[str], str]:
    """Removes these names wherever they stand as whole words."""
    telling = {
        name.lower() for name in names if len(name) >= SHORTEST_NAME and not name.isdigit()
    } - COMMONPLACE
    if not telling:
        return lambda text: text
    choice = "|".join(map(re.escape, sorted(telling, key=lambda name: (-len(name), name))))
    pattern = re.compile(rf"(?<![^\W_])(?:{choice})(?![^\W_])", re.IGNORECASE)
    return lambda text: pattern.sub(REMOVED, text)


def words_of(text: str) -> set[str]:
    return {word.strip(_PUNCTUATION) for word in text.split()}


def in_own_words(message: str, vocabulary: Set[str]) -> str:
    """A message up to its first word that procprof did not write.

    What follows is an exception's text or a person's name, in which anything could be. The type
    of the exception stays, and so does a closing list of the processes that it concerns.
    """
    who = found[0] if (found := _WHO.search(message)) else ""
    kept = []
    for word in message.removesuffix(who).split():
        bare = word.strip(_PUNCTUATION)
        if bare not in vocabulary and not _FIGURE.fullmatch(bare):
            kept += [found[0].lstrip("(")] if (found := _EXCEPTION.match(word)) else []
            kept.append(REMOVED)
            break
        kept.append(word)
    return " ".join(kept) + who


class Aliases(dict[str, str]):
    """Gives each text its cleaned form, numbered where that would make two texts one."""

    def __init__(self, clean: Callable[[str], str]) -> None:
        self._clean = clean
        self._uses: dict[str, int] = {}

    def __missing__(self, text: str) -> str:
        alias = self._clean(text)
        uses = self._uses[alias] = self._uses.get(alias, 0) + 1
        self[text] = alias if uses == 1 else f"{alias} ({uses})"
        return self[text]
