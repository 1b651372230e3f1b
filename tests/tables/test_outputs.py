"""Results are written whole or not at all, never over an input, and with text kept as text."""

import csv
import errno
import os

import pandas as pd
import pytest

from spectrisk.outputs import atomic, refuse_overwrite
from spectrisk.tables import write_table


def test_the_target_changes_only_on_success(tmp_path):
    target = tmp_path / "plot.png"
    target.write_text("old")
    target.chmod(0o600)
    with atomic(target) as temporary:
        assert (temporary.parent, temporary.suffix) == (tmp_path, ".png")
        temporary.write_text("new")
        assert target.read_text() == "old"
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), r"cannot write .*out\.csv: No space left"),
        (KeyboardInterrupt(), None),
    ],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure, message):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(type(failure), match=message), atomic(target) as temporary:
        temporary.write_text("half")
        raise failure
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with atomic(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "real").read_text() == "new"


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with atomic(tmp_path / "pipe") as path:
        assert path.is_fifo()


@pytest.mark.parametrize("output", ["in.csv", "folder/../in.csv", "soft.csv", "hard.csv"])
def test_no_name_of_an_input_can_be_an_output(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    data = tmp_path / "in.csv"
    data.touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "soft.csv").symlink_to(data)
    (tmp_path / "hard.csv").hardlink_to(data)
    refuse_overwrite(["folder/in.csv", None], [data, None])
    with pytest.raises(ValueError, match="would overwrite the input"):
        refuse_overwrite([output], [data])


def test_two_outputs_cannot_share_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="would overwrite the other output"):
        refuse_overwrite(["new.csv", tmp_path / "new.csv"], [])


def test_written_text_stays_text_and_numbers_keep_ten_digits(tmp_path):
    names = ["=1+1", "+x", "-x", "@x", " =x", 'a,"b"\nc', "é"]
    write_table(pd.DataFrame({"=name": names, "value": -1 / 3}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "value"]
    assert [name for name, _ in rows] == [*(f"'{name}" for name in names[:5]), *names[5:]]
    assert {value for _, value in rows} == {"-0.3333333333"}


def test_mixed_and_empty_tables_are_written(tmp_path):
    frame = pd.DataFrame({"x": ["a", 1 / 3, None], "n": [1, 2, 3], "ok": [True, False, True]})
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "x,n,ok\na,1,True\n0.3333333333,2,False\n,3,True\n"
    write_table(frame[:0], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "x,n,ok\n"
