"""The parts by name. Each is imported only in the process that runs it."""

from importlib import import_module

PARTS = {
    "tokens": "prompt_tokens.run",
    "messy": "messy.run",
    "patch": "messy.run_patch",
    "recorded": "recorded.run",
    "parser": "others.run_parser",
    "cpu": "cpu.run",
    "startup": "startup.run",
    "streaming": "streaming.run",
    "bulk": "bulk.run",
    "rate": "others.run_rate_limit",
    "accuracy": "accuracy.run",
    "unenforced": "accuracy.run_unenforced",
    "documents": "documents.run",
    "learning": "learning.run",
    "bound": "bound.run",
    "confidence": "learning.run_confidence",
    "packing": "learning.run_packing",
    "learning-cpu": "learning_cpu.run",
}


def run_part(name, quick):
    module, function = PARTS[name].split(".")
    return getattr(import_module(f"{__package__}.{module}"), function)(quick)
