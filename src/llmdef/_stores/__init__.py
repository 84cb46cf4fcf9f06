"""The SQLite files that users keep: the cache and the review queue."""
