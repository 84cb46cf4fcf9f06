"""The sync and async drivers: they carry out the engine's steps and decide nothing."""
