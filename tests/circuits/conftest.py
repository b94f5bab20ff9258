import pytest
from circuits.planted import planted, save_task


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def gpt2(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("gpt2"), "gpt2")


@pytest.fixture(params=["llama", "gpt2"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    return save_task(tmp_path_factory.mktemp("task"))
