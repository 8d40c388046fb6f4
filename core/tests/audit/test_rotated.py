"""Reading what logrotate leaves. The console's tests run the real one."""

import gzip
import json
import shutil
from contextlib import chdir, closing
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from toolhost import read_log, read_log_backwards
from toolhost._audit.reader import LogReader
from toolhost._audit.rotation import Rotation

LOG = Path("calls.log")


def lines(*numbers):
    call = {"event": "tool_call", "tool": "t", "status": "ok", "duration_ms": 1}
    stamped = ({"timestamp": f"2026-01-01T00:00:00.{number:06}Z", "n": number} | call for number in numbers)
    return "".join(f"{json.dumps(line)}\n" for line in stamped).encode()


def backwards(**bounds):
    return [line["n"] for block in read_log_backwards(LOG, rotated=True, **bounds) for _, line in block.lines()]


@pytest.mark.parametrize(
    "names",
    [[".10.gz", ".2.gz", ".1"], ["-20260101.gz", "-20260102", "-2026-01-03"], [".2", ".1.gz", ".000001"]],
)
def test_the_files_are_read_in_order_of_time(names, cli):
    for number, name in enumerate([*names, ""]):
        Path(f"{LOG}{name}").write_bytes(gzip.compress(lines(number)) if name.endswith("gz") else lines(number))
    Path("calls.log.bak").write_bytes(lines(9))
    assert [line["n"] for line in read_log(LOG, rotated=True)] == backwards()[::-1] == [0, 1, 2, 3]
    shown = cli("log", "--json", "--file", LOG, "--file", f"{LOG}{names[0]}").stdout
    assert [json.loads(line)["n"] for line in shown.splitlines()] == [0, 1, 2, 3]


def test_a_program_gets_them_only_if_it_asks():
    Path("calls.log.1").write_bytes(lines(1))
    assert [*read_log(LOG), *read_log_backwards(LOG)] == []


def test_a_position_holds_at_each_step_of_a_rotation():
    LOG.write_bytes(lines(1))
    [block] = read_log_backwards(LOG, rotated=True)
    LOG.write_bytes(lines(1, 2))
    copy, packed = Path("calls.log.1"), Path("calls.log.1.gz")
    steps = [
        lambda: shutil.copy(LOG, copy),
        lambda: LOG.write_bytes(b""),
        lambda: packed.write_bytes(gzip.compress(lines(1, 2))[:-12]),
        lambda: packed.write_bytes(gzip.compress(lines(1, 2))),
        copy.unlink,
        lambda: packed.rename("calls.log.2.gz"),
    ]
    for step in steps:
        step()
        assert [backwards(after=block.end), backwards(before=block.end)] == [[2], [1]]
        assert [line["n"] for line in read_log(LOG, rotated=True)] == [1, 2]


def test_a_file_that_is_renamed_during_the_reading_is_followed():
    Path("calls.log.1").write_bytes(lines(1))
    LOG.write_bytes(lines(2))
    blocks = read_log_backwards(LOG, rotated=True)
    next(blocks)
    Path("calls.log.1").rename("calls.log.2")
    LOG.rename("calls.log.1")
    assert [line["n"] for block in blocks for _, line in block.lines()] == [1]


def test_a_truncation_during_the_reading_is_not_taken_for_the_end():
    LOG.write_bytes(lines(*range(3000)))
    blocks = read_log_backwards(LOG)
    next(blocks)
    LOG.write_bytes(b"")
    with pytest.raises(LookupError):
        next(blocks)


def test_damaged_files_give_what_they_can():
    Path("calls.log.3.gz").write_bytes(b"not gzip")
    Path("calls.log.2.gz").write_bytes(gzip.compress(lines(1)) + gzip.compress(lines(2, 3)))
    Path("calls.log.1.gz").write_bytes(gzip.compress(lines(4))[:-4])
    assert backwards() == [4, 3, 2, 1]


def append(*numbers):
    with LOG.open("ab") as file:
        file.write(lines(*numbers))


def rotate(way):
    name = f"{LOG}.{len(list(Path().glob('calls.log.*'))) + 1}"
    if way == "rename":
        LOG.rename(name)
    elif way == "set aside":
        Rotation(max_bytes=1, keep=100).rotate(LOG)
    elif way == "copy":
        shutil.copy(LOG, name)
    else:
        Path(f"{name}.gz").write_bytes(gzip.compress(LOG.read_bytes()))
    LOG.write_bytes(b"")


def follow_through(steps, folder):
    with chdir(folder), closing(LogReader([LOG], follow=True, rotated=True)) as reader:
        append()
        written, read = 0, []
        for step in [*steps, "read all", "read all"]:  # A rotation in mid-read is seen at the next poll.
            if step == "write":
                append(written)
                written += 1
            elif step.startswith("read"):
                read += islice(reader.read(), 1 if step == "read one" else None)
            else:
                rotate(step)
    assert ([line["n"] for line in read], reader.torn) == (list(range(written)), 0)


@given(st.lists(st.sampled_from(["write", "write", "read one", "read all", "rename", "copy", "compress"]), max_size=20))
@example(["write", "read all", "write", "copy", "write", "write", "write"])
@example(["read all", "write", "copy"])
@example(["write", "rename", "read one", "write", "copy", "write"])
def test_a_follower_gets_each_line_once_however_logrotate_strikes(tmp_path_factory, steps):
    follow_through(steps, tmp_path_factory.mktemp("log"))


@given(st.lists(st.sampled_from(["write", "read one", "read all", "set aside"]), max_size=20))
@example(["read all", "write", "set aside"])
def test_a_follower_gets_each_line_once_however_the_host_rotates(tmp_path_factory, steps):
    follow_through(steps, tmp_path_factory.mktemp("log"))


@pytest.mark.parametrize("options", [{"rotated": True}, {"follow": True}])
def test_a_slow_reader_goes_on_in_the_copy(options):
    append(*range(2000))
    with closing(read_log(LOG, **options)) as events:
        next(events)
        rotate("copy")
        append(*range(2000, 4000))
        assert [line["n"] for line in islice(events, 3999)] == list(range(1, 4000))


def test_a_follower_begins_with_older_files_only_if_it_asks():
    Path("calls.log.1").write_bytes(lines(1))
    append(2)
    with closing(read_log(LOG, follow=True)) as events:
        assert next(events)["n"] == 2
