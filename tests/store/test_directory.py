from pathlib import Path

import pytest

from procprof.store.directory import write_whole


@pytest.mark.parametrize("refusals", [2, 10**6], ids=["for a moment", "for good"])
def test_a_file_is_saved_while_a_reader_on_windows_has_it_open(tmp_path, monkeypatch, refusals):
    replace, tries = Path.replace, []

    def as_on_windows(draft, path):
        tries.append(path)
        if len(tries) <= refusals:
            raise PermissionError(13, "Access is denied")
        return replace(draft, path)

    (manifest := tmp_path / "manifest.json").write_text("old")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    write_whole(manifest, b"new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {manifest.name: "new"}
