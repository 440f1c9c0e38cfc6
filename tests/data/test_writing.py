import io
import json
import os

import numpy as np
import pandas as pd
import pytest

from hmm_engine.errors import DataError
from hmm_engine.io.writing import write_atomically, write_table


def written(frame, format):
    stream = io.StringIO()
    write_table(frame, stream, format)
    return stream.getvalue()


def test_numbers_keep_every_digit():
    frame = pd.DataFrame({"x": [0.1 + 0.2, np.nan, -np.inf], "n": [1, 2, -3], "ok": [True, False, True]})
    assert written(frame, "csv") == "x,n,ok\n0.30000000000000004,1,True\n,2,False\n-inf,-3,True\n"
    assert json.loads(written(frame, "json")) == [
        {"x": 0.1 + 0.2, "n": 1, "ok": True},
        {"x": None, "n": 2, "ok": False},
        {"x": "-inf", "n": -3, "ok": True},
    ]


def test_the_index_comes_first():
    index = pd.MultiIndex.from_arrays([["007"], pd.to_datetime(["2021-01-31"])], names=["id", "t"])
    series = pd.Series([2], index, name="t")
    assert written(series, "csv") == "id,t,t_\n007,2021-01-31,2\n"
    assert json.loads(written(series, "json")) == [{"id": "007", "t": "2021-01-31", "t_": 2}]


def test_text_stays_text():
    frame = pd.DataFrame({"=a": ["=1+1", " @b", "-1"], "c": pd.Categorical(["+x", "y", None])}, ["-i", "j", "k"])
    assert written(frame, "csv") == "index,'=a,c\n'-i,'=1+1,'+x\nj,' @b,y\nk,-1,\n"
    assert json.loads(written(frame, "json"))[0] == {"index": "-i", "=a": "=1+1", "c": "+x"}


def test_files(tmp_path):
    write_table(pd.DataFrame({"é": [1]}), tmp_path / "a.csv", "csv")
    assert (tmp_path / "a.csv").read_bytes() == "é\n1\n".encode()
    with pytest.raises(DataError, match="'xml'"):
        write_table(pd.DataFrame(), tmp_path / "a.xml", "xml")
    with pytest.raises(FileNotFoundError, match=r"a\.txt"):
        write_atomically(tmp_path / "absent" / "a.txt", "new")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "a", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "a", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
