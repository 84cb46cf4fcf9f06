"""`map` and `starmap`: many calls on the one engine, in order and within limits."""
