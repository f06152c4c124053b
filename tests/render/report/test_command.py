import json
import os
import shutil
from io import BytesIO

from PIL import Image, ImageColor

import procprof as api
from procprof.render import palette
from procprof.render.pictures.timeline import timeline_png
from tests.support.commands import procprof, refusal


def test_the_bytes_depend_only_on_the_capture(made, tmp_path):
    moved = shutil.copytree(made.path, tmp_path / "another name")
    elsewhere = os.environ | {"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7"}
    printed = procprof("report", moved, env=elsewhere).stdout

    assert printed.strip() == str(moved / "report.html")
    assert (moved / "report.html").read_bytes() == made.report.read_bytes()


def test_the_chart_library_comes_with_its_licence(made):
    assert "Permission is hereby granted" in made.report.read_text("utf-8")


def test_selectors_narrow_the_profiles_and_the_page_says_so(made):
    html = api.load(made.path).report(role="worker", focus="decide").to_html()
    assert "profiles are of --role worker --focus decide" in html
    assert "data-profile-0" in html and "data-profile-1" not in html


def test_a_capture_that_lost_everything_still_says_what_it_lost(tmp_path):
    lost = {"key": "w", "role": "worker", "name": "w7", "status": "lost", "reason": "it died"}
    manifest = {"format": 1, "state": "partial", "processes": [lost]}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))

    assert "w7 is lost" in procprof("report", tmp_path).stderr
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "w7 is lost (it died)" in html and "No process saved a profile" in html
    assert "--strict" in refusal("report", tmp_path, "--strict", status=3)


def test_a_file_that_is_not_html_is_not_overwritten(made):
    before = (made.path / "worker.pstat").read_bytes()
    assert ".html" in refusal("report", made.path, "-o", made.path / "worker.pstat", status=2)
    assert (made.path / "worker.pstat").read_bytes() == before


def test_the_picture_has_tasks_above_resources_and_no_metadata(made):
    png = timeline_png(api.load(made.path).source, None)
    image = Image.open(BytesIO(png))

    def colours(top, bottom):
        part = image.crop((0, int(top * image.height), image.width, int(bottom * image.height)))
        return {"#{:02x}{:02x}{:02x}".format(*colour) for _, colour in part.getcolors(2**24)}

    assert {*palette.SERIES, palette.FAILURE} <= colours(0.24, 0.45)
    assert colours(0.55, 1) & {*palette.SERIES} == {
        palette.LINES[r] for r in ("worker", "scheduler")
    }
    assert image.info == {} and image.getpixel((0, 0)) == ImageColor.getrgb("white")
    assert png == timeline_png(api.load(made.path).source, None)
    assert timeline_png(api.load(made.path / "worker.pstat").source, None) is None
