"""The commands whose output is frozen. `{}` stands for the source."""

SOURCES = ("cprofile", "trace", "sample", "bundle.zip", "plain.pstat")

SELECTORS = (
    "--role scheduler",
    "--process client",
    "--process representative",
    "--role worker --thread task",
    "--prefix left",
    "--focus transitions",
    "--role worker --ignore leaf",
    "--role worker --hide leaf",
    "--role worker --idle",
    "--role client --imports",
    "--role worker --clock cpu",
)

# Each is run as text and with --json.
TABLES = {
    "top": [
        "top {} --limit 4",
        *(f"top {{}} --limit 2 --sort {sort}" for sort in ("self", "total", "calls")),
        *(
            f"top {{}} --limit 2 --by {by}"
            for by in ("prefix", "module", "package", "process", "thread")
        ),
    ],
    "selectors": [f"top {{}} --limit 2 {selector}" for selector in SELECTORS],
    "callers": [
        "callers leaf {}",
        "callers left {} --callees --depth 2 --limit 3",
        "callers re:.*transitions? {} --role scheduler --depth 1 --limit 2",
    ],
    "hotspots": ["hotspots {} --limit 3", "hotspots {} --process representative --limit 2"],
    "info": ["info {}"],
    "diff": [
        "diff trace {} --limit 2",
        "diff {} cprofile --role worker --per task --sort calls --limit 2",
        "diff {} sample --role worker --per second --sort total --limit 2 --fail-above 10%",
        "diff --before {} --before trace --after sample --after bundle.zip --role worker --limit 2",
    ],
}

# Each writes the file that it names last.
FILES = {
    "graph": [
        "graph {} --role worker --max-nodes 4 -o out.dot",
        "graph {} --role worker --max-nodes 4 -o out.mmd",
        "graph {} -o out.dot",
        "graph {} --focus transitions -o out.dot",
        "graph {} --focus left --hide leaf -o out.mmd",
        "graph {} --callers-of leaf -o out.dot",
        "graph {} --role worker --idle --node-threshold 2 --edge-threshold 1 -o out.mmd",
        "diff trace {} --role worker -o out.dot",
    ],
    "export": [
        "export {} --format csv -o out.csv",
        "export {} --role worker --format folded -o out.folded",
        "export {} --prefix left --clock cpu --format folded -o out.folded",
        "export {} --role worker --format speedscope -o out.json",
        "export {} --role worker --format pstats -o out.pstat",
        "export {} --focus transitions -o out.pstat",
        "export {} --format perfetto -o out.json",
        *(
            f"export {{}} --table {table} -o out.csv"
            for table in ("functions", "tasks", "resources", "metrics")
        ),
    ],
}

REFUSALS = (
    "top missing",
    "top trace --focus no_such_function",
    "top trace --focus re:(",
    "top trace --process nobody",
    "top trace --prefix nothing",
    "top trace --role nanny",
    "top trace --sort size",
    "top trace --limit -1",
    "callers lief trace",
    "diff trace",
    "graph trace -o out.gif",
    "export trace -o out.unknown",
    "tpo",
)


def for_source(command, source):
    """A plain pstats file has no workers to choose."""
    if source == "plain.pstat":
        command = command.replace(" --role worker", "")
    return command.format(source)
