"""Write docs/commands.md from the commands' own help."""

from pathlib import Path

import click

from procprof.cli import SECTIONS, procprof

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
INTRODUCTION = """\
# Commands

`scripts/command_reference.py` writes this page from the commands' `--help`, which also has
examples. Results go to stdout, and progress and warnings to stderr. All have the same
[exit statuses](nightly.md).

| Value | Spellings |
|---|---|
| A role, clock or other choice | Any case, singular or plural: `Scheduler`, `workers`, `CPU` |
| A time | Seconds, or with units from milliseconds to days: `60`, `30sec`, `2mins`, `1h30m` |
| A percentage | With or without its sign: `1%`, `1` |
"""


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def table(records) -> str:
    rows = [f"| `{cell(option)}` | {cell(meaning)} |" for option, meaning in records]
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def page() -> str:
    # Click keeps the help option that a command gets from its first context.
    root = click.Context(procprof, info_name="procprof", **procprof.context_settings)
    parts = [INTRODUCTION.rstrip()]
    for title, section in SECTIONS.items():
        commands = {name: procprof.get_command(root, name) for name in section}
        contexts = {name: click.Context(commands[name], root, name) for name in section}
        records = {
            name: [
                record
                for option in command.params
                if isinstance(option, click.Option)
                and (record := option.get_help_record(contexts[name]))
            ]
            for name, command in commands.items()
        }
        every = [record for own in records.values() for record in own]
        shared = [record for record in dict.fromkeys(every) if every.count(record) >= 3]
        parts += [f"## {title}", "Options that several of these commands take:", table(shared)]
        for name, command in commands.items():
            usage = " ".join(command.collect_usage_pieces(contexts[name]))
            common = [f"`{flags.split()[0].rstrip(',')}`" for flags, _ in shared
                      if (flags, _) in records[name]]  # fmt: skip
            own = [record for record in records[name] if record not in shared]
            parts += [f"### `procprof {name} {usage}`", cell(command.help.replace("\b", ""))]
            parts += [f"Shared options: {', '.join(common)}."] + ([table(own)] if own else [])
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
