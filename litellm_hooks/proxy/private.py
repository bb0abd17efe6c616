"""The proxy's own checks, made for a model group that the request did not name.

The proxy has no public way to ask for these, so `missing_checks` looks for each at start-up.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from inspect import signature
from operator import attrgetter
from typing import Any

import litellm

_AUTH = "litellm.proxy.auth.auth_checks"
_KEYS = "litellm.proxy.auth.user_api_key_auth"
_LIMITER = "litellm.proxy.hooks.parallel_request_limiter_v3"
_PRE_CALL = "litellm.proxy.litellm_pre_call_utils"
_LOOKUPS = "prisma_client user_api_key_cache proxy_logging_obj"
# Each function that is called below, with the parameters that it is given.
_NEEDED = {
    _AUTH: {
        "can_key_call_resolved_model": "model llm_model_list valid_token llm_router",
        "can_agent_call_model": f"model valid_token llm_router {_LOOKUPS}",
        "can_user_call_model": "model llm_router user_object",
        "get_user_object": f"user_id user_id_upsert {_LOOKUPS}",
        "get_team_object": f"team_id {_LOOKUPS}",
        "get_project_object": f"project_id {_LOOKUPS}",
        "collect_matched_model_access_groups": (
            f"model valid_token team_object project_object llm_router {_LOOKUPS}"
        ),
        "_model_access_group_max_budget_check": (
            "matched_model_access_groups prisma_client user_api_key_cache"
        ),
        "is_model_cost_zero": "model llm_router",
        "model_has_no_cost_mapping": "model llm_router",
    },
    "litellm.litellm_core_utils.internal_call_metadata": {
        "without_budget_reservation": "parent_metadata"
    },
    _KEYS: {"_is_within_every_model_budget": "valid_token model_max_budget_limiter model"},
    _LIMITER: {"get_request_stash": ""},
    _PRE_CALL: {
        "add_guardrails_from_policy_engine": "data metadata_variable_name user_api_key_dict"
    },
}
_NEEDED_OF_LIMITER = {
    "_build_request_rate_limit_descriptors": "user_api_key_dict data call_type",
    "should_rate_limit": "descriptors read_only",
    "_handle_rate_limit_error": "response descriptors requested_model",
    "_create_pipeline_operations": "key value rate_limit_type total_tokens",
    "async_increment_tokens_with_ttl_preservation": "pipeline_operations",
    "get_rate_limit_type": "",
}
_PER_MODEL = "model_per_"
_ONE_WAY_LIMITS = {"model_per_project_itpm": "input", "model_per_project_otpm": "output"}
ACCESS_GROUPS_KEY = "user_api_key_matched_model_access_groups"


def missing_checks() -> list[str]:
    """Name what this LiteLLM lacks of the above."""
    limiter = import_module("litellm.proxy.hooks").PROXY_HOOKS["parallel_request_limiter"]
    missing = [
        f"{limiter.__name__}.{name}"
        for name, parameters in _NEEDED_OF_LIMITER.items()
        if not _takes(limiter, name, parameters)
    ]
    for module, functions in _NEEDED.items():
        owner = None
        with suppress(ImportError):
            owner = import_module(module)
        missing += [
            f"{module}.{n}" for n, given in functions.items() if not _takes(owner, n, given)
        ]
    return missing


def _takes(owner: Any, name: str, parameters: str) -> bool:
    try:
        own = ["self"] if isinstance(owner, type) else []
        signature(attrgetter(name)(owner)).bind(*own, **dict.fromkeys(parameters.split()))
    except (AttributeError, TypeError):
        return False
    return True


def server() -> Any:
    """Return the module that holds the running proxy's state."""
    return import_module("litellm.proxy.proxy_server")


def _lookups() -> dict[str, Any]:
    return {name: getattr(server(), name) for name in _LOOKUPS.split()}


def waives_budgets(router: Any, model: str) -> bool:
    """Say whether the proxy takes `model` for free, and so checks no budget for it."""
    return bool(import_module(_AUTH).is_model_cost_zero(model=model, llm_router=router))


def is_blocked_as_unpriced(router: Any, group: str) -> bool:
    return bool(
        litellm.block_requests_for_models_without_pricing
        and import_module(_AUTH).model_has_no_cost_mapping(model=group, llm_router=router)
    )


async def check_access(router: Any, auth: Any, group: str) -> None:
    """Raise the proxy's error unless the key, and all that it belongs to, may use `group`."""
    checks, lookups = import_module(_AUTH), _lookups()
    asked = {"model": group, "llm_router": router}
    await checks.can_key_call_resolved_model(**asked, llm_model_list=None, valid_token=auth)
    await checks.can_agent_call_model(**asked, valid_token=auth, **lookups)
    if auth.user_id and not auth.team_id:
        user = None
        with suppress(Exception):  # As in the proxy, a key may name a user who has no record.
            user = await checks.get_user_object(
                user_id=auth.user_id, user_id_upsert=False, **lookups
            )
        await checks.can_user_call_model(**asked, user_object=user)


async def is_within_model_budgets(auth: Any, group: str) -> bool:
    """Ask the per-model budgets of the key, its user, its team and the end user."""
    limiter = server().model_max_budget_limiter
    within = import_module(_KEYS)._is_within_every_model_budget
    return bool(await within(valid_token=auth, model_max_budget_limiter=limiter, model=group))


async def check_access_group_budgets(router: Any, auth: Any, group: str) -> Sequence[str]:
    """Return the access groups that a call to `group` is charged to. Raises if one is spent."""
    checks, lookups = import_module(_AUTH), _lookups()
    if lookups["prisma_client"] is None:
        return ()
    team = project = None
    with suppress(Exception):  # With no record, the proxy too goes by what the key says.
        if auth.team_id:
            team = await checks.get_team_object(team_id=auth.team_id, **lookups)
        if auth.project_id:
            project = await checks.get_project_object(project_id=auth.project_id, **lookups)
    matched: Sequence[str] = await checks.collect_matched_model_access_groups(
        model=group,
        valid_token=auth,
        team_object=team,
        project_object=project,
        llm_router=router,
        **lookups,
    )
    del lookups["proxy_logging_obj"]
    await checks._model_access_group_max_budget_check(
        matched_model_access_groups=matched, **lookups
    )
    return matched


async def charge_model_budgets(log: Mapping[str, Any], model: str) -> None:
    """Add a logged call's cost to the per-model budgets that name `model`."""
    payload = {**log["standard_logging_object"], "model_group": model}
    limiter = server().model_max_budget_limiter
    await limiter.async_log_success_event(
        {**log, "standard_logging_object": payload}, None, None, None
    )


def _limiter() -> Any:
    return server().proxy_logging_obj.get_proxy_hook("parallel_request_limiter")


async def check_rate_limits(auth: Any, group: str, *, count: bool) -> list[tuple[str, str]]:
    """Raise the proxy's 429 if a limit on `group` is reached. The others were counted on arrival.

    Returns the token limits that the proxy will not charge by itself.
    """
    limiter, stash = _limiter(), import_module(_LIMITER).get_request_stash()
    ceiling = stash and stash.ptu_ceiling
    limits = await limiter._build_request_rate_limit_descriptors(
        user_api_key_dict=auth, data={"model": group}, call_type=None
    )
    if stash and not count:
        stash.ptu_ceiling = ceiling  # Listing the limits has set it.
    if not (limits := [limit for limit in limits if limit["key"].startswith(_PER_MODEL)]):
        return []
    verdict = await limiter.should_rate_limit(descriptors=limits, read_only=not count)
    limiter._handle_rate_limit_error(response=verdict, descriptors=limits, requested_model=group)
    # Once the proxy has reserved tokens under the routed name, it settles under that name alone.
    settles = stash is None or stash.reserved_model is None
    return [
        (limit["key"], limit["value"])
        for limit in limits
        if limit["rate_limit"].get("tokens_per_unit") is not None
        and (limit["key"] in _ONE_WAY_LIMITS or not settles)
    ]


async def charge_tokens(limits: Sequence[tuple[str, str]], tokens: Mapping[str, int]) -> None:
    """Count an answer's `input`, `output` and `total` tokens against `limits`."""
    limiter = _limiter()
    operations = [
        operation
        for key, value in limits
        for operation in limiter._create_pipeline_operations(
            key=key,
            value=value,
            rate_limit_type="tokens",
            total_tokens=tokens[_ONE_WAY_LIMITS.get(key) or limiter.get_rate_limit_type()],
        )
    ]
    await limiter.async_increment_tokens_with_ttl_preservation(pipeline_operations=operations)


async def attached_by_policy(auth: Any, group: str, tags: Sequence[str]) -> Mapping[str, Any]:
    """Return the metadata that the proxy's guardrail policies give a request for `group`."""
    request: dict[str, Any] = {"model": group, "metadata": {"tags": list(tags)}}
    await import_module(_PRE_CALL).add_guardrails_from_policy_engine(
        data=request, metadata_variable_name="metadata", user_api_key_dict=auth
    )
    return dict(request["metadata"])


def pipelines_of(metadata: Mapping[str, Any]) -> set[str]:
    """Return the names of the policies whose guardrail pipelines a request goes through."""
    return {name for name, _ in metadata.get("_guardrail_pipelines") or ()}
