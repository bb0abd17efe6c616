import asyncio

import litellm
import pytest

import litellm_hooks
from langchain_routing import AttemptCallbackHandler

# LiteLLM keeps its clients and its logging queue for the whole process.
one_loop = pytest.mark.asyncio(loop_scope="session")

# LiteLLM speaks chat completions alone to the last, so it bridges both other APIs.
MODELS = {
    "openai": "openai/gpt-4o-mini",
    "anthropic": "anthropic/claude-sonnet-4-5",
    "bridged": "lm_studio/qwen",
}
BACKUP = "openai/gpt-4.1-mini"


def row(group, provider, kind="openai", model_info=None, **params):
    base = provider.url + ("" if kind == "anthropic" else "/v1")
    params = {"model": MODELS[kind], "api_base": base, "api_key": "loopback", **params}
    return {"model_name": group, "litellm_params": params, "model_info": model_info or {}}


class Rig:
    """A Router over two loopback providers, with a group for each kind of client on each."""

    def __init__(self, primary, backup):
        self.primary, self.backup = primary, backup
        rows = [row(kind, primary, kind) for kind in MODELS]
        rows += [row("backup", backup, model=BACKUP), row("backup-anthropic", backup, "anthropic")]
        # LiteLLM's own cooldowns would carry one test's fault into the next.
        self.router = litellm.Router(model_list=rows, disable_cooldowns=True)
        self.installed = []

    def install(self, routes=("openai", "backup"), name="auto", **settings):
        self.handler = AttemptCallbackHandler()
        self.installed.append(
            litellm_hooks.install(self.router, name, routes, callbacks=[self.handler], **settings)
        )
        return self.installed[-1]

    @property
    def outcomes(self):
        return [(each.route, each.kind or each.outcome) for each in self.handler.attempts]

    def reset(self):
        while self.installed:
            self.installed.pop().uninstall()
        self.primary.default, self.backup.default = "from primary", "from backup"
        self.primary.request_count = self.backup.request_count = 0


async def eventually(condition, seconds=5):
    """Wait without blocking the loop, which may have a connection to close or a log to write."""
    async with asyncio.timeout(seconds):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
