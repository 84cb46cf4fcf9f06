import pytest

from tests.providers.asking import WAYS
from tests.wire import FORMATS, Server


@pytest.fixture(scope="module")
def running():
    """One server per format, started on demand: a new address costs litellm a new client."""
    servers = {}

    def get(kind):
        if kind not in servers:
            servers[kind] = Server(kind).__enter__()
        servers[kind].reset()
        return servers[kind]

    yield get
    for server in servers.values():
        server.__exit__()


@pytest.fixture(params=[*FORMATS, "hosted_vllm"])
def server(request, running):
    return running(request.param)


@pytest.fixture(params=WAYS)
def way(request):
    return request.param
