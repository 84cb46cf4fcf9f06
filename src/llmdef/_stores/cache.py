"""The cache file: each good answer as JSON, under a hash of what was asked."""

from __future__ import annotations

from functools import lru_cache

from .database import Database, Format

_FORMAT = Format(
    "cache",
    application_id=int.from_bytes(b"lldC"),
    version=1,
    table="CREATE TABLE answers (key BLOB PRIMARY KEY, json TEXT NOT NULL)",
)


class Cache:
    def __init__(self, path: str) -> None:
        self.database = Database(path, _FORMAT)

    def get(self, key: bytes) -> dict[bytes, str]:
        """The rows of an entry by what follows its key: b"" for the answer, and notes on it."""
        sql = "SELECT key, json FROM answers WHERE key BETWEEN ? AND ?"
        rows = self.database.read(sql, [key, key + b"\xff"])
        return {found[len(key) :]: str(json) for found, json in rows}

    def put(self, key: bytes, rows: dict[bytes, str]) -> None:
        values = [value for name, json in rows.items() for value in (key + name, json)]
        places = ", ".join(["(?, ?)"] * len(rows))
        self.database.write(f"INSERT OR REPLACE INTO answers VALUES {places}", values)


cache_at = lru_cache(maxsize=16)(Cache)
