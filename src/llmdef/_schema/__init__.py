"""Return types: validator, JSON Schema, compact notation and provider dialects."""
