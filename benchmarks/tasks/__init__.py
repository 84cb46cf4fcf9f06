"""Seeded extraction tasks with known answers, in a tuning part and a held-out part."""
