import gzip

import pytest
from support import rows_of, said, srt

from whoagain import InputError, UsageError
from whoagain.runtime import files

TEXT = srt("We met at the café in Málaga.", "Didn\u2019t you say it was naïve to go there?")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings_and_line_ends_read_alike(encoding, newline):
    saved = TEXT.replace("\n", newline).encode(encoding)

    assert said(rows_of(saved)) == said(rows_of(TEXT))


@pytest.mark.parametrize("text", ["so so é é", "so it is", "é 東京 ½"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_short_unicode_file_is_not_taken_for_a_code_page(text, encoding, tmp_path):
    line = f"[0:00] Jane: {text}\n"

    assert files.decode_text(line.encode(encoding), tmp_path).text == line


def test_gzip_is_read_up_to_the_limit(tmp_path, monkeypatch):
    path = tmp_path / "talk.txt.gz"
    path.write_bytes(gzip.compress(bytes(2**21)))
    assert len(files.read_bytes(path)) == 2**21

    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 2**20)
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        files.read_bytes(path)


def test_deep_json_is_refused():
    with pytest.raises(InputError, match="nested too deeply"):
        rows_of('{"a":' * 100_000)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "out.srt"
    path.write_text("old")
    monkeypatch.setattr(files.os, "fsync", full)

    with pytest.raises(InputError, match="no space left"):
        files.write_bytes(path, b"new")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_an_input_is_known_under_another_name(tmp_path):
    (tmp_path / "in.srt").touch()
    (tmp_path / "link.srt").symlink_to(tmp_path / "in.srt")

    with pytest.raises(UsageError, match="is an input"):
        files.refuse_to_overwrite([tmp_path / "in.srt"], [tmp_path / "link.srt"])


def test_a_private_file_does_not_take_the_mode_of_the_one_that_it_replaces(tmp_path):
    (path := tmp_path / "ann.json").touch()
    path.chmod(0o644)

    files.write_bytes(path, b"{}", private=True)

    assert (path.stat().st_mode & 0o777, path.read_bytes()) == (0o600, b"{}")
