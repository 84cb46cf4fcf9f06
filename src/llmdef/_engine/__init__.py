"""The recovery ladder: generators that yield requests for I/O and perform none."""
