"""The failures that a user is told about, each in one line with the cause and the next step."""


class ProcprofError(Exception):
    """Something that the user can put right. The command line exits with status 1."""


class DamagedFileError(ProcprofError):
    """A file that cannot be read as what it claims to be."""


class CheckFailedError(ProcprofError):
    """A check that the user asked for did not hold. The command line exits with status 3."""


def cannot_read(name: str, reason: str) -> str:
    advice = "" if ". " in reason or ", so " in reason else " Check the file, or get it again."
    return f"Cannot read {name}: {reason}.{advice}"
