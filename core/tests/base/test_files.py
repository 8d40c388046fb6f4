"""Replacing a file whole."""

from pathlib import Path

import pytest

from toolhost.plumbing import replacing


@pytest.fixture
def old(write):
    file = write("folder/file", "old")
    file.chmod(0o640)
    return file


@pytest.mark.parametrize(("private", "mode"), [(False, 0o640), (True, 0o600)])
def test_a_file_keeps_its_permissions_unless_it_is_private(old, private, mode):
    with replacing(old, private=private) as draft:
        assert draft.stat().st_mode & 0o777 == 0o600
        draft.write_text("new")
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", mode)


def test_a_failure_leaves_only_the_old_file(old):
    with pytest.raises(OSError, match="full"), replacing(old) as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in old.parent.iterdir()] == ["old"]


def test_a_link_is_followed(old):
    Path("link").symlink_to(old)
    with replacing("link") as draft:
        draft.write_text("new")
    assert old.read_text() == "new"
