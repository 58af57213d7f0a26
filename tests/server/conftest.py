import pytest

from serving import client_of


@pytest.fixture
def store(open_memory):
    return open_memory(user=None)


@pytest.fixture
def api(store):
    """The operator's client."""
    return client_of(store)


@pytest.fixture
def ada(open_memory):
    """The operator's client for one user, with the default embedder."""
    client = client_of(open_memory(user=None, embedder=None))
    client.params = {"user": "ada"}
    return client
