import os

os.environ["LITELLM_OFFLINE_MODE"] = "true"
for name in list(os.environ):
    if name.startswith("LLMDEF_") or name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
        del os.environ[name]
