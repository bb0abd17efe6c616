"""An embedder that fails or hangs costs no answer; a wrong set-up is raised."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import HumanMessage
from langchain_openai import OpenAIEmbeddings

from langchain_routing import Route
from langchain_routing.semantic import SemanticMatcher
from langchain_routing.testing import Fault
from tests.semantic.embedders import EXAMPLES, AsyncKeywords, Keywords, routes

BUG = [HumanMessage("a bug")]


def build(embeddings, **settings):
    return SemanticMatcher(routes(), Route("general", "model"), embeddings=embeddings, **settings)


@pytest.fixture(params=["sync", "async"])
def reason(request):
    async def reason(matcher, prompt="a bug"):
        messages = [HumanMessage(prompt)]
        is_async = request.param == "async"
        decision = await matcher.adecide(messages) if is_async else matcher.decide(messages)
        assert decision.route == ("code" if decision.reason == "matched" else "general")
        return decision.reason

    return reason


@pytest.fixture
def hosted(provider):
    return OpenAIEmbeddings(
        base_url=f"{provider.url}/v1", api_key="k", check_embedding_ctx_length=False, max_retries=0
    )


@pytest.mark.parametrize("warm", [False, True])
async def test_an_outage_is_logged_without_the_prompt(provider, hosted, reason, caplog, warm):
    matcher = build(hosted)
    if warm:
        matcher.warm_up()
    provider.script(Fault.status(500, message="could not embed: secret"))
    assert await reason(matcher, "secret bug") == "embedder_failed"
    assert "OpenAIEmbeddings failed (outage: InternalServerError)" in caplog.text
    assert "secret" not in caplog.text
    assert await reason(matcher, "fix this bug") == "matched"


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("fault", [Fault.bad_key(), Fault.missing_model()])
async def test_a_wrong_set_up_is_raised_every_time(provider, hosted, reason, fault, warm):
    matcher = build(hosted)
    if warm:
        matcher.warm_up()
    provider.default = fault
    for _ in range(4):
        with pytest.raises(Exception, match=r"40[14]"):
            await reason(matcher)


async def test_refused_examples_are_raised_but_a_refused_prompt_is_not(provider, hosted, reason):
    matcher = build(hosted)
    provider.script(Fault.status(400))
    with pytest.raises(Exception, match="400"):
        await reason(matcher)
    matcher.warm_up()
    provider.script(*[Fault.status(400)] * 4)
    assert [await reason(matcher) for _ in range(4)] == ["embedder_failed"] * 4
    assert await reason(matcher, "fix this bug") == "matched"


async def test_a_hung_embedder_is_soon_left_alone(provider, hosted, reason):
    matcher = build(hosted, embedding_timeout=0.3)
    matcher.warm_up()
    assert await reason(matcher, "fix this bug") == "matched"
    provider.default = Fault.hang()
    reasons = [await reason(matcher) for _ in range(4)]
    assert reasons == ["embedder_timeout"] * 2 + ["embedder_paused"] * 2
    assert provider.request_count == 4
    assert await reason(matcher, "fix this bug") == "matched"  # It is still in the cache.


async def test_a_paused_embedder_is_tried_again(provider, hosted, reason):
    matcher = build(hosted)
    provider.script(Fault.rate_limit(retry_after=0.5))
    assert [await reason(matcher) for _ in range(2)] == ["embedder_failed", "embedder_paused"]
    await asyncio.sleep(0.55)
    assert await reason(matcher, "fix this bug") == "matched"


async def test_examples_that_arrive_late_are_kept(reason):
    embeddings = Keywords()
    embeddings.running.clear()
    matcher = build(embeddings, embedding_timeout=0.2)
    assert await reason(matcher) == "embedder_timeout"
    embeddings.running.set()
    await asyncio.sleep(0.3)
    assert await reason(matcher) == "matched"
    assert embeddings.calls.count(EXAMPLES) == 1


def test_one_failure_shared_by_many_requests_counts_once():
    matcher = build(Keywords(ConnectionError(), delay=0.3))
    with ThreadPoolExecutor(6) as pool:
        assert {each.reason for each in pool.map(matcher.decide, [BUG] * 6)} == {"embedder_failed"}
    assert matcher.decide(BUG).route == "code"


async def test_warm_up_raises_an_outage_and_outlasts_the_timeout():
    matcher = build(Keywords(ConnectionError(), delay=0.1), embedding_timeout=0.01)
    with pytest.raises(ConnectionError):
        matcher.warm_up()
    assert len((await matcher.awarm_up()).vectors) == len(EXAMPLES)


async def test_a_sync_embedder_does_not_block_the_loop():
    embeddings = Keywords()
    embeddings.running.clear()
    # Only a loop that is free can let the embedder go on.
    asyncio.get_running_loop().call_later(0.05, embeddings.running.set)
    assert (await build(embeddings).adecide(BUG)).reason == "matched"


async def test_an_async_embedder_runs_on_the_callers_loop_and_is_cancelled_with_it():
    embeddings = AsyncKeywords()
    matcher = build(embeddings)
    await matcher.awarm_up()
    embeddings.delay = 30
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(matcher.adecide(BUG), 0.05)
    await asyncio.sleep(0.01)
    assert embeddings.cancelled == 1
    assert embeddings.loops == [asyncio.get_running_loop()] * 2


async def test_cancelling_the_first_request_does_not_fail_those_behind_it():
    embeddings = AsyncKeywords(delay=0.1)
    matcher = build(embeddings)
    first, second = (asyncio.create_task(matcher.adecide(BUG)) for _ in range(2))
    await asyncio.sleep(0.02)
    first.cancel()
    assert (await second).route == "code"
    assert embeddings.calls.count(EXAMPLES) == 1


async def test_a_sync_call_on_the_loop_does_not_wait_for_that_loop():
    matcher = build(AsyncKeywords(delay=0.1))
    first = asyncio.create_task(matcher.adecide(BUG))
    await asyncio.sleep(0.02)
    assert matcher.decide(BUG).reason == "matched"
    assert (await first).reason == "matched"


def test_a_build_outlives_the_loop_that_began_it():
    matcher = build(AsyncKeywords(delay=0.2))
    with ThreadPoolExecutor() as pool:

        async def give_up():
            first = asyncio.create_task(matcher.adecide(BUG))
            await asyncio.sleep(0.02)
            waiting = pool.submit(matcher.decide, BUG)
            await asyncio.sleep(0.05)
            first.cancel()
            return waiting

        assert asyncio.run(give_up()).result().reason == "matched"


def test_a_hung_embedder_does_not_hold_up_the_exit():
    script = (
        "import asyncio; from tests.semantic.embedders import Keywords, routes\n"
        "from langchain_core.messages import HumanMessage\n"
        "from langchain_routing.semantic import SemanticMatcher\n"
        "hung = Keywords(delay=99)\n"
        "matcher = SemanticMatcher(routes(), embeddings=hung, embedding_timeout=0.1)\n"
        "print(asyncio.run(matcher.adecide([HumanMessage('hi')])).reason)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert result.stdout.strip() == b"embedder_timeout"
