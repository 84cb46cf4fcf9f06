"""One job, set up in each library as its documentation advises. Each is imported when used.

Every class has `call(text)` and `acall(text)`, and reuses its clients. `MODES` are the ways in
which the library can ask for a typed answer.
"""

import inspect
import json
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json

from .baml_source import baml_source
from .parsing_baml import without_nulls

KEY = "none"


@dataclass(frozen=True)
class Job:
    annotation: Any
    instruction: str
    url: str
    model: str = "gpt-4o-mini"
    retries: int = 0
    max_tokens: int = 100_000

    @property
    def settings(self):
        return {"temperature": 0, "max_tokens": self.max_tokens}

    @property
    def litellm(self):
        return {"model": f"openai/{self.model}", "api_base": self.url, "api_key": KEY}

    def stubs(self):
        """A `def` and an `async def` that declare the job."""

        def extract(text: str) -> self.annotation: ...

        async def extract_async(text: str) -> self.annotation: ...

        extract.__doc__ = extract_async.__doc__ = self.instruction
        return extract, extract_async


@cache
def sdk_client(url):
    from openai import OpenAI

    return OpenAI(base_url=url, api_key=KEY, max_retries=0)


def async_sdk_client(url, **options):
    from openai import AsyncOpenAI

    return AsyncOpenAI(base_url=url, api_key=KEY, max_retries=0, **options)


class Llmdef:
    NAME, MODULE, MODES = "llmdef", "llmdef", ("auto", "prompt")

    def __init__(self, job, mode="auto"):
        from llmdef import llm_function

        self.options = {**job.litellm, **job.settings, "retries": job.retries, "mode": mode}
        self.call, self.acall = map(llm_function(**self.options), job.stubs())


class Instructor:
    NAME, MODULE, MODES = "instructor", "instructor", ("JSON_SCHEMA", "TOOLS", "JSON", "MD_JSON")

    def __init__(self, job, mode="JSON_SCHEMA", on_litellm=False, **client_options):
        import instructor

        self._job, self._client_options = job, client_options
        self._mode, self._on_litellm = instructor.Mode[mode], on_litellm
        # A class prepared in advance is not prepared again for each call.
        is_model = inspect.isclass(job.annotation) and issubclass(job.annotation, BaseModel)
        model = instructor.openai_schema(job.annotation) if is_model else job.annotation
        self._options = {"response_model": model, "max_retries": job.retries, **job.settings}
        self._options |= job.litellm if on_litellm else {"model": job.model}

    @cached_property
    def _client(self):
        return self._patched("completion", lambda: sdk_client(self._job.url))

    @cached_property
    def _async_client(self):
        return self._patched(
            "acompletion", lambda: async_sdk_client(self._job.url, **self._client_options)
        )

    def _patched(self, litellm_function, make_sdk_client):
        import instructor

        if not self._on_litellm:
            return instructor.from_openai(make_sdk_client(), mode=self._mode)
        import litellm

        return instructor.from_litellm(getattr(litellm, litellm_function), mode=self._mode)

    def _messages(self, text):
        system = {"role": "system", "content": self._job.instruction}
        return [system, {"role": "user", "content": text}]

    def call(self, text):
        return self._client.create(messages=self._messages(text), **self._options)

    async def acall(self, text):
        return await self._async_client.create(messages=self._messages(text), **self._options)

    def astream(self, text):
        # In its default strict mode, a stream refuses a date written as a string.
        options = {**self._options, "response_model": self._job.annotation, "strict": False}
        return self._async_client.create_partial(messages=self._messages(text), **options)


class PydanticAI:
    NAME, MODULE = "pydantic-ai", "pydantic_ai"
    MODES = ("NativeOutput", "ToolOutput", "PromptedOutput")

    def __init__(self, job, mode="NativeOutput"):
        self._job, self._mode = job, mode

    def _new_agent(self):
        import pydantic_ai
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        job = self._job
        provider = OpenAIProvider(openai_client=async_sdk_client(job.url))
        return pydantic_ai.Agent(
            OpenAIChatModel(job.model, provider=provider),
            output_type=getattr(pydantic_ai, self._mode)(job.annotation),
            instructions=job.instruction,
            retries=job.retries,
            model_settings=job.settings,
        )

    # An agent each, because a client belongs to one event loop and run_sync has its own.
    _agent, _async_agent = cached_property(_new_agent), cached_property(_new_agent)

    def call(self, text):
        return self._agent.run_sync(text).output

    async def acall(self, text):
        return (await self._async_agent.run(text)).output


class Magentic:
    NAME, MODULE, MODES = "magentic", "magentic", ("tool",)

    def __init__(self, job, mode="tool"):
        from magentic import OpenaiChatModel, SystemMessage, UserMessage, chatprompt

        model = OpenaiChatModel(job.model, api_key=KEY, base_url=job.url, **job.settings)
        messages = SystemMessage(job.instruction), UserMessage("{text}")
        decorate = chatprompt(*messages, model=model, max_retries=job.retries)
        self.call, self.acall = map(decorate, job.stubs())


class Baml:
    """Calls the runtime that a generated client wraps, and has pydantic build the result."""

    NAME, MODULE, MODES = "BAML", "baml_py", ("prompt",)
    _NO_CLASSES = (ModuleType("no_classes"),) * 3

    def __init__(self, job, mode="prompt", state_constraints=False):
        from baml_py import BamlRuntime

        self._adapter, self._retries = TypeAdapter(job.annotation), job.retries
        client = {"base_url": job.url, "model": job.model, "api_key": KEY, **job.settings}
        schema = self._adapter.json_schema()
        source = baml_source(schema, job.instruction, client, state_constraints)
        self._runtime = BamlRuntime.from_files("baml_src", {"main.baml": source}, {})
        self._rest = (self._runtime.create_context_manager(), None, None, [], {}, {})

    def _value(self, result):
        data = without_nulls(result.cast_to(*self._NO_CLASSES, False, self._runtime))
        return self._adapter.validate_python(data)

    def call(self, text):
        """BAML retries only failed requests, so an unusable answer is asked for again as it was."""
        from baml_py.errors import BamlError

        for left in range(self._retries, -1, -1):
            try:
                return self._value(
                    self._runtime.call_function_sync("Extract", {"text": text}, *self._rest)
                )
            except (BamlError, ValidationError):
                if not left:
                    raise
        raise AssertionError("unreachable")

    async def acall(self, text):
        result = await self._runtime.call_function("Extract", {"text": text}, *self._rest)
        return self._value(result)


PEERS = (Instructor, PydanticAI, Magentic, Baml)


def installed(library):
    return find_spec(library.MODULE) is not None


def label(library, mode):
    return library.NAME if len(library.MODES) == 1 else f"{library.NAME}, `{mode}`"


def as_data(value):
    """A result as JSON data, whichever subclass or container a library made for it."""
    return json.loads(to_json(value))
