"""Labelled cases: measuring a function against them, and learning from them."""
