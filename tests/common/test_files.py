import pytest

from knowsvc.common.files import PRIVATE, append_line, draft_of, open_lines, replacing
from tests.support.full_disk import room_for


def test_a_failed_write_is_named_keeps_the_old_file_and_leaves_nothing(tmp_path):
    (path := tmp_path / "a.json").write_text("old")
    with pytest.raises(OSError, match=r"a\.json'") as error, room_for(10), replacing(path) as draft:
        draft.write_text("new" * 10)
    assert error.value.filename == str(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_files_of_one_stem_have_their_own_drafts_and_spare_a_neighbour(tmp_path):
    (tmp_path / "a.tmp").write_text("mine")
    with replacing(tmp_path / "a.json") as first, replacing(tmp_path / "a.html") as second:
        first.write_text("json")
        second.write_text("html")
    written = {path.suffix: path.read_text() for path in tmp_path.iterdir()}
    assert written == {".tmp": "mine", ".json": "json", ".html": "html"}


def test_a_private_file_is_so_from_its_first_byte_whatever_a_kill_left(tmp_path):
    draft_of(path := tmp_path / "rows").write_text("half")
    with replacing(path, PRIVATE) as draft:
        assert (draft.stat().st_mode & 0o777, draft.read_text()) == (0o600, "")
    assert list(tmp_path.iterdir()) == [path]


def test_no_line_is_joined_to_half_of_another(tmp_path):
    (path := tmp_path / "lines").write_bytes(b"one\nkil")
    open_lines(path)
    with pytest.raises(OSError, match="lines"), room_for(10):
        append_line(path, b"a line that is too long")
    append_line(path, b"two")
    assert path.read_bytes() == b"one\ntwo\n"
