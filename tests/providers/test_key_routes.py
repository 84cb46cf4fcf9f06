"""A key that litellm finds by itself goes only to its provider. Every key here is made up."""

import httpx
import litellm
import pytest
from litellm.caching.llm_caching_handler import LLMClientCache

from llmdef import Model
from llmdef._litellm.keys import KeyGuard
from tests.providers.asking import ask, failure, renamed
from tests.wire import KEY, Fail, Server

AMBIENT = "made-up-ambient-key-0123456789"
VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "responses": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
    **{k: f"{k.upper()}_API_KEY" for k in ("openrouter", "groq", "deepseek", "mistral", "xai")},
}
BASES = {"responses": "OPENAI_BASE_URL", "bedrock": "AWS_BEDROCK_RUNTIME_ENDPOINT"}


def keyless(server, name=None):
    return renamed(server.model, name or server.model.name, api_key=None)


def was_sent(server):
    assert server.requests
    return any(AMBIENT in f"{seen.path} {seen.headers}" for seen in server.requests)


@pytest.mark.parametrize("kind", VARIABLES)
def test_another_server_gets_no_key_and_its_401_says_what_to_do(running, kind, way, monkeypatch):
    monkeypatch.setenv(VARIABLES[kind], AMBIENT)
    server = running(kind)
    server.script("hello", Fail(401, "Who are you?"))
    assert ask(keyless(server), way=way).value == "hello"
    assert "Pass api_key" in str(failure(keyless(server), way=way))
    assert not was_sent(server)


@pytest.mark.parametrize("kind", VARIABLES)
def test_an_endpoint_in_the_providers_own_variable_gets_it(running, kind, monkeypatch):
    server = running(kind)
    monkeypatch.setenv(VARIABLES[kind], AMBIENT)
    monkeypatch.setenv(BASES.get(kind, f"{kind.upper()}_API_BASE"), server.model.api_base)
    server.script("hello")
    assert ask(keyless(server)).value == "hello"
    assert was_sent(server)


@pytest.mark.parametrize(
    ("kind", "setting"),
    [("openai", "api_key"), ("openai", "openai_key"), ("anthropic", "anthropic_key")],
)
def test_litellms_globals_are_kept_back_too(running, kind, setting, monkeypatch):
    monkeypatch.setattr(litellm, setting, AMBIENT)
    server = running(kind)
    server.script("hello")
    assert ask(keyless(server)).value == "hello"
    assert not was_sent(server)


def test_so_is_anthropics_token(running, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", AMBIENT)
    server = running("anthropic")
    server.script("hello")
    assert ask(keyless(server)).value == "hello"
    assert not was_sent(server)


def test_litellms_global_base_gets_only_its_global_key(running, monkeypatch):
    server = running("openai")
    server.respond = lambda _: "hello"
    monkeypatch.setattr(litellm, "api_base", server.model.api_base)
    monkeypatch.setenv("OPENAI_API_KEY", AMBIENT)
    assert ask("openai/m").value == "hello"
    assert not was_sent(server)
    monkeypatch.setattr(litellm, "api_key", AMBIENT)
    assert ask("openai/m").value == "hello"
    assert was_sent(server)


@pytest.mark.parametrize("provider", ["azure", "hosted_vllm", "litellm_proxy"])
def test_a_provider_with_no_endpoint_of_its_own_gets_its_key(running, provider, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", AMBIENT)
    server = running("azure" if provider == "azure" else "openai")
    server.script("hello")
    assert ask(keyless(server, f"{provider}/m")).value == "hello"
    assert was_sent(server)


@pytest.mark.parametrize("provider", ["custom_openai", "litellm_proxy", "deepinfra", "groq"])
def test_openais_key_is_not_lent_to_a_provider_that_has_none(running, provider, way, monkeypatch):
    server = running("openai")
    monkeypatch.setenv("OPENAI_API_KEY", AMBIENT)
    monkeypatch.setenv(f"{provider.upper()}_API_BASE", server.model.api_base)
    server.script("hello")
    assert ask(keyless(server, f"{provider}/m"), way=way).value == "hello"
    assert not was_sent(server)


def test_the_callers_own_headers_and_password_still_go(running, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", AMBIENT)
    server = running("openai")
    server.respond = lambda _: "hello"
    base, headers = server.model.api_base, {"Authorization": "Token mine"}
    ask(Model("openai/m", base, params={"extra_headers": headers}))
    ask(Model("openai/m", base.replace("//", "//me:pw@")))
    sent = [seen.headers["authorization"] for seen in server.requests]
    assert sent == ["Token mine", "Basic bWU6cHc="]


@pytest.mark.parametrize("kind", ["openai", "anthropic", "gemini"])
def test_a_redirect_takes_the_key_only_to_the_same_server(running, kind, way):
    def moved(to):
        return lambda seen: Fail(307, headers={"location": to.url + seen.path})

    server = running(kind)
    with Server(kind) as other:
        other.script("hello")
        server.respond = moved(other)
        assert ask(server.model, way=way).value == "hello"
        assert KEY not in str(other.requests[0].headers)
    server.reset()
    server.respond = lambda seen: "hello" if len(server.requests) > 1 else moved(server)(seen)
    assert ask(server.model, way=way).value == "hello"
    assert KEY in str(server.requests[1].headers)


def test_a_circle_of_redirects_ends(running, way):
    server = running("openai")
    server.respond = lambda seen: Fail(308, headers={"location": seen.path})
    assert failure(server.model, way=way).status == 308


def test_bedrock_requests_are_still_signed(running):
    server = running("bedrock")
    server.script("hello")
    assert ask(keyless(server)).value == "hello"
    assert server.requests[0].headers["authorization"].startswith("AWS4-")


def test_a_token_that_litellm_got_for_vertex_is_taken_out():
    arguments = {"model": "vertex_ai/gemini-2.5-flash", "api_base": "http://127.0.0.1:9/v1"}
    request = httpx.Request("POST", arguments["api_base"], headers={"authorization": AMBIENT})
    guard = KeyGuard(litellm, arguments, "vertex_ai")
    guard.decide()
    guard.vet(request, True)
    assert "authorization" not in request.headers


@pytest.mark.parametrize(
    ("model", "base", "own"),
    [
        ("openai/m", "https://api.openai.com/v1", True),
        ("gpt-4o", "https://eu.api.openai.com/v1", True),
        ("anthropic/m", "https://api.anthropic.com", True),
        ("groq/m", "https://api.groq.com/openai/v1", True),
        ("deepseek/m", "https://api.deepseek.com/v1", True),
        ("openrouter/a/m", "https://openrouter.ai/api/v1", True),
        ("openai/m", "http://api.openai.com/v1", False),
        ("openai/m", "https://api.openai.com.example/v1", False),
        ("openai/m", "https://api.openai.com@host.example/v1", False),
        ("openai/m", "https://api.groq.com/openai/v1", False),
        ("groq/m", "https://host.example/api.groq.com/openai/v1", False),
    ],
)
def test_which_addresses_are_a_providers_own(model, base, own):
    """Only the rule is consulted: nothing is sent."""
    arguments = {"model": model, "api_base": base}
    KeyGuard(litellm, arguments, Model(model).provider).decide()
    assert ("api_key" not in arguments) is own


ACCOUNT = {
    "OPENAI_ORGANIZATION": AMBIENT,
    "OPENAI_ORG_ID": AMBIENT,
    "OPENAI_PROJECT_ID": AMBIENT,
    "OPENAI_CUSTOM_HEADERS": f"X-Team: {AMBIENT}\nAuthorization: Bearer {AMBIENT}",
}


@pytest.mark.parametrize("variable", ACCOUNT)
@pytest.mark.parametrize("kind", ["openai", "responses", "azure", "groq"])
def test_another_server_is_not_told_openais_account(running, kind, variable, way, monkeypatch):
    monkeypatch.setenv(variable, ACCOUNT[variable])
    monkeypatch.setattr(litellm, "in_memory_llm_clients_cache", LLMClientCache())
    server = running(kind)
    server.script("hello")
    assert ask(server.model, way=way).value == "hello"
    assert KEY in str(server.requests[0].headers)
    assert not was_sent(server)


def test_the_account_goes_where_it_is_given_or_where_the_key_may(running, monkeypatch):
    server = running("openai")
    server.respond = lambda _: "hello"
    monkeypatch.setattr(litellm, "organization", AMBIENT)
    monkeypatch.setattr("openai.organization", None)  # litellm copies its own there
    for params in (
        {},
        {"organization": AMBIENT},
        {"extra_headers": {"OpenAI-Organization": AMBIENT}},
    ):
        ask(Model("openai/m", server.model.api_base, KEY, params))
    monkeypatch.setenv("OPENAI_BASE_URL", server.model.api_base)
    with Server("openai") as other:
        other.script("hello")
        server.respond = lambda seen: Fail(307, headers={"location": other.url + seen.path})
        ask(server.model)
        assert not was_sent(other)
    sent = [seen.headers.get("openai-organization") for seen in server.requests]
    assert sent == [None, AMBIENT, AMBIENT, AMBIENT]
