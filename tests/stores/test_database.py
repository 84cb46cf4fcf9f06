"""The stores' files on full disks and read-only folders, and while others write them."""

import multiprocessing
import os
import resource
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from llmdef import ReviewQueue
from llmdef._stores import database
from llmdef._stores.cache import Cache
from llmdef._stores.database import WriteFailed
from llmdef.testing import replay
from tests.models import Person
from tests.stores.test_formats import STORES, extract

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("modes", [(0o555, 0o444), (0o555, 0o666), (0o777, 0o444), (0o777, 0o666)])
def test_reading_needs_no_right_to_write_and_leaves_nothing(modes):
    def read():
        if os.getuid() == 0:  # root may write anything
            os.setuid(65534)
        with replay(folder / "cache-1.db"):
            assert extract("Zoë, 41") == Person(name="Zoë", age=41)
        queue = ReviewQueue(folder / "review-1.db")
        assert len(queue.entries("all")) == 2
        if modes != (0o777, 0o666):
            with pytest.raises(WriteFailed, match="read-only"):
                queue.dismiss(1)
        assert len(queue.entries("all")) == 2

    with tempfile.TemporaryDirectory(prefix="a #?%") as name:  # tmp_path is closed to other users
        folder = Path(name)
        files = {Path(shutil.copy(STORES / f"{n}-1.db", folder)) for n in ("cache", "review")}
        with replay(folder / "cache-1.db"):
            extract("Zoë, 41")  # imports what the child may not be allowed to read
        for file in files:
            file.chmod(modes[1])
        folder.chmod(modes[0])
        in_a_child(read)
        assert set(folder.iterdir()) == files
        assert all(file.read_bytes() == (STORES / file.name).read_bytes() for file in files)


@pytest.mark.parametrize("state", ["missing", "closed", "open", "left by a kill"])
def test_a_full_disk_stops_only_writes_and_only_while_it_lasts(tmp_path, state):
    cache = Cache(str(tmp_path / "cache.db"))
    if state == "left by a kill":
        in_a_child(lambda: cache.put(b"old", {b"": "1"}))
    elif state != "missing":
        cache.put(b"old", {b"": "1"})
    if state == "closed":
        database._close_all()
    with full_disk():
        for _ in range(2):
            assert cache.get(b"old") == ({} if state == "missing" else {b"": "1"})
            with pytest.raises(WriteFailed, match="could not be written"):
                cache.put(b"new", {b"": "2"})
    cache.put(b"new", {b"": "2"})
    assert cache.get(b"new") == {b"": "2"}


@pytest.mark.parametrize("clock", [0, 2])
def test_a_reader_sees_what_others_write(tmp_path, monkeypatch, clock):
    monkeypatch.setattr(database, "_CLOCK_SECONDS", clock)  # 0: the file seems long unchanged
    path = str(tmp_path / "cache.db")
    Cache(path).put(b"first", {b"": "1"})
    reader = Cache(path)
    for n in range(5):
        assert not reader.get(bytes([n]))
        with closing(sqlite3.connect(path, isolation_level=None)) as other:
            other.execute("INSERT INTO answers VALUES (?, ?)", [bytes([n]), "x" * 9000])
            if n == 4:
                assert reader.get(bytes([n]))
        assert reader.get(bytes([n]))
