"""Brings the guardrails of a routed name's groups to bear on its requests."""

from collections.abc import Iterable
from typing import Any

import litellm
from litellm.litellm_core_utils.core_helpers import get_or_create_metadata_bucket
from litellm.proxy.common_utils.http_parsing_utils import get_tags_from_request_body

from litellm_hooks.private import METADATA_KEYS, deployments
from litellm_hooks.proxy.private import attached_by_policy, pipelines_of


async def add_guardrails(
    router: Any, auth: Any, request: dict[str, Any], groups: Iterable[str], hook: object
) -> dict[str, str]:
    """Add every group's guardrails to `request`, since they run before a route is chosen.

    Returns the groups for which that is too late, each with the reason. `hook` is the callback
    that is running.
    """
    _, metadata = get_or_create_metadata_bucket(request)
    # A guardrail reads the first of these that has a list.
    holders = [request, *(request.get(key) for key in METADATA_KEYS)]
    holder = next((h for h in holders if isinstance(h, dict) and "guardrails" in h), metadata)
    present = _listed(holder.get("guardrails"))
    passed = _before(hook).difference(name for name in present if isinstance(name, str))
    tags = get_tags_from_request_body(request)
    unguarded = {}
    for group in groups:
        attached = await attached_by_policy(auth, group, tags)
        names = _listed(attached.get("guardrails"))
        for row in deployments(router, group):
            names += _listed(row["litellm_params"].get("guardrails"))
        if pipelines := pipelines_of(attached) - pipelines_of(metadata):
            unguarded[group] = f"attach the policy {min(pipelines)!r} to the routed name too"
        elif late := [name for name in names if isinstance(name, str) and name in passed]:
            unguarded[group] = f"list litellm_hooks.callback before the guardrail {late[0]!r}"
        elif added := [name for name in names if name not in present]:
            present = holder["guardrails"] = [*present, *added]
    return unguarded


def _listed(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list) else [names] if names else []


def _before(hook: object) -> set[str]:
    earlier = litellm.callbacks[: litellm.callbacks.index(hook)]  # type: ignore[arg-type]
    return {name for each in earlier if (name := getattr(each, "guardrail_name", None))}
