"""What each reading command says of the released fixtures."""

import base64
import gzip
import html
import marshal
import re
import shutil
from functools import partial
from pathlib import Path

import pytest

from tests.promises.cases import FILES, REFUSALS, SOURCES, TABLES, for_source
from tests.promises.goldens import check, hashed, normal_json, rounded
from tests.promises.running import run

pytestmark = pytest.mark.usefixtures("among_sources")

LONGEST_KEPT = 1200
SVG = re.compile(r"<svg\b.*?</svg>", re.DOTALL)


def transcript(command, normalise=str):
    status, stdout, stderr = run(command)
    assert "Unexpected" not in stderr
    errors = "".join(f"[stderr] {line}\n" for line in stderr.splitlines())
    return f"\n$ procprof {command}\n{stdout and normalise(stdout)}{errors}[status {status}]\n"


def normal_pstats(path):
    lines = []
    for function, (*own, callers) in sorted(marshal.loads(path.read_bytes()).items()):
        lines.append(f"{function} {[*map(rounded, own)]}\n")
        lines += [f"  {key} {[*map(rounded, cost)]}\n" for key, cost in sorted(callers.items())]
    return "".join(lines)


def normal_file(path):
    if path.suffix == ".pstat":
        return normal_pstats(path)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        return normal_json(text, indent=1)
    if path.suffix == ".csv":
        # Times since 1970 keep every digit.
        return re.sub(r"(?<=,)-?\d{1,8}\.\d+(e-?\d+)?\b", lambda m: str(rounded(m[0])), text)
    return text


def visible_text(page):
    page = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.DOTALL)
    page = re.sub(r"</(p|tr|li|h\d|div|dd|summary|title|option)>", "\0", SVG.sub("", page))
    lines = html.unescape(re.sub(r"<[^>]*>", " ", page)).split("\0")
    return "".join(" ".join(line.split()) + "\n" for line in lines if line.strip())


def brief_json(command, text):
    line = normal_json(text)
    return line if len(line) <= LONGEST_KEPT else hashed(command, normal_json(text, indent=1))


def stem(source):
    return source.split(".")[0]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("group", TABLES)
def test_tables(group, source):
    text = ""
    for template in TABLES[group]:
        command = for_source(template, source)
        text += transcript(command) + transcript(f"{command} --json", partial(brief_json, command))
    check(f"{stem(source)}/{group}", text)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("group", FILES)
def test_files(group, source):
    text = ""
    for template in FILES[group]:
        command = for_source(template, source)
        path = Path(command.split()[-1])
        path.unlink(missing_ok=True)
        text += transcript(command)
        if path.exists():
            content = normal_file(path)
            text += content if len(content) <= LONGEST_KEPT else hashed(command, content)
    check(f"{stem(source)}/{group}", text)


@pytest.mark.parametrize("source", SOURCES)
def test_report(source):
    command = f"report {source} -o out.html"
    Path("out.html").unlink(missing_ok=True)
    text = transcript(command, lambda said: re.sub(r"[\d.]+ [KM]i?B", "SIZE", said))
    page = Path("out.html").read_text(encoding="utf-8")
    blocks = re.findall(r'<script type="application/gzip" id="([^"]+)">([^<]*)', page)
    assert blocks
    for name, packed in blocks:
        data = SVG.sub("SVG", gzip.decompress(base64.b64decode(packed)).decode())
        text += f"{name}: {hashed(f'{command} {name}', normal_json(data, indent=1))}"
    check(f"{stem(source)}/report", text + visible_text(page))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        # Most are narrowed, because drawing whole roles takes seconds.
        ("cprofile/issue", "cprofile --focus left"),
        ("cprofile/issue-baseline", "cprofile --focus left --baseline trace --per task"),
        ("trace/issue", "trace --prefix left --no-redact"),
        ("trace/issue-baseline", "trace --focus left --baseline cprofile"),
        ("sample/issue", "sample"),
        ("sample/issue-baseline", "sample --focus left --baseline bundle.zip"),
        ("bundle/issue", "bundle.zip --focus left"),
        ("bundle/issue-baseline", "bundle.zip --focus left --baseline sample --per second"),
        ("plain/issue", "plain.pstat --focus left"),
    ],
)
def test_bundle(name, arguments):
    shutil.rmtree("out", ignore_errors=True)
    text = transcript(
        f"bundle {arguments} -o out", lambda said: re.sub(r" +[\d.]+ ([KM]i)?B\b", " SIZE", said)
    )
    check(name, text + Path("out/issue.md").read_text(encoding="utf-8"))


def test_refusals():
    for command in REFUSALS:
        status, stdout, stderr = run(command)
        assert (status != 0, stdout, len(stderr.splitlines())) == (True, "", 1), command
    check("refusals", "".join(map(transcript, REFUSALS)))
