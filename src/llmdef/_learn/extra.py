"""The check that the `learn` extra is there, made before any request is paid for."""

from importlib import import_module

from .._core.errors import ConfigError


def require_extra(method: str, *modules: str) -> None:
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            raise ConfigError(
                f'{method} needs scipy and scikit-learn: pip install "llmdef[learn]"'
            ) from error
