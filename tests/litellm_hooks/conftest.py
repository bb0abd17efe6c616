import logging

import litellm
import pytest

from langchain_routing.testing import LoopbackProvider
from tests.litellm_hooks.rig import Rig

litellm.suppress_debug_info = True
for name in ("LiteLLM", "LiteLLM Router"):
    logging.getLogger(name).setLevel(logging.CRITICAL)


@pytest.fixture(scope="session")
def shared_rig():
    with LoopbackProvider("primary") as primary, LoopbackProvider("backup") as backup:
        rig = Rig(primary, backup)
        rig.reset()
        yield rig
        rig.router.discard()


@pytest.fixture
def rig(shared_rig):
    yield shared_rig
    shared_rig.reset()


@pytest.fixture
def make_router():
    routers = []

    def make(*rows, **settings):
        routers.append(litellm.Router(model_list=list(rows), **settings))
        return routers[-1]

    yield make
    for router in routers:
        router.discard()
