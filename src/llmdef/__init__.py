"""Typed Python functions answered by a language model."""
