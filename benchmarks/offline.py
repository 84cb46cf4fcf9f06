"""Keeping every library offline and quiet, in this process and those that it starts."""

import os


def go_offline():
    os.environ.update(
        LITELLM_OFFLINE_MODE="true",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_MODE="PRODUCTION",
        BAML_LOG="off",
        RUST_BACKTRACE="0",  # with it, each error of BAML's is slow
        DO_NOT_TRACK="1",
        PYDANTIC_AI_NO_BANNER="1",
        NO_PROXY="127.0.0.1",
    )
    for name in ("BOUNDARY_API_KEY", "LOGFIRE_TOKEN"):
        os.environ.pop(name, None)
