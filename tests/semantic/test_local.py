"""The real local model, which is downloaded on the first run."""

import shutil
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache
from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.semantic.tasks import long_prompt_tasks
from langchain_routing import LocalEmbeddings, Route, SemanticRoutingChatModel
from langchain_routing.semantic import EmbeddingError, SemanticMatcher
from tests.semantic.embedders import routes


async def test_the_default_needs_no_embedder_and_no_threshold(provider):
    model = provider.openai()
    with SemanticRoutingChatModel(routes(model, model), default=model) as router:
        assert router.explain("why does this segfault?").route == "code"
        assert (await router.aexplain("a haiku about rain")).route == "creative"
        assert router.explain("what is the capital of France?").route == "default"
        reply = router.invoke("why does this segfault?")
        assert router.explain(["hi", reply, "yes, do it"]).route == "code"


@pytest.mark.parametrize(
    "text", ["修复这个错误", "أصلح هذا", "🙂", "\x00", "half \ud83d", "é" * 10**6]
)
def test_any_text_gets_a_decision(local, text):
    assert SemanticMatcher(routes(), embeddings=local).decide([HumanMessage(text)]).score < 0.9


@pytest.mark.parametrize("recorded", [False, True])
def test_a_follow_up_that_weakly_matches_another_route_stays(local, recorded):
    matcher = SemanticMatcher(routes(), embeddings=local)
    reply = AIMessage(
        "ok", response_metadata={"routing": {"route": "creative"}} if recorded else {}
    )
    history = [HumanMessage("a haiku about rain"), reply]
    again = HumanMessage("that didn't work")
    assert matcher.decide([again]).route == "code"
    assert matcher.decide([*history, again]).route == "creative"
    assert matcher.decide([*history, again, reply, HumanMessage("ok")]).route == "creative"
    assert matcher.decide([*history, HumanMessage("why does this segfault?")]).route == "code"


def test_a_vector_does_not_depend_on_its_batch(local):
    texts = ["fix this bug", "a much longer text about something else entirely", "sing me songs"]
    assert local.embed_documents(texts) == [local.embed_query(text) for text in texts]


def test_short_examples_route_long_prompts_better_than_the_top_k_rule(local):
    draw = long_prompt_tasks(held_out=True)[-1].draws[0]
    chosen = [Route(name, "model", examples) for name, examples in draw.routes.items()]
    learned, top_k = (
        SemanticMatcher(chosen, embeddings=local, **options).evaluate(draw.prompts).balanced_error
        for options in ({}, {"top_k": 1})
    )
    assert learned < top_k


def test_a_model_loads_from_a_folder(local, tmp_path):
    expected = local.embed_query("query: hello")
    source = Path(try_to_load_from_cache(local.model, "tokenizer.json")).parent
    shutil.copy(source / local.file, tmp_path / "model.onnx")
    shutil.copy(source / "tokenizer.json", tmp_path)
    with pytest.raises(ValueError, match=r"lacks tokenizer_config\.json"):
        LocalEmbeddings(tmp_path)
    shutil.copy(source / "tokenizer_config.json", tmp_path)
    assert LocalEmbeddings(tmp_path, prefix="query: ", threads=1).embed_query("hello") == expected
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(EmbeddingError, match="could not be loaded"):
        SemanticMatcher(routes(), embeddings=LocalEmbeddings(tmp_path)).decide([HumanMessage("hi")])


def test_mistakes_are_named(tmp_path):
    with pytest.raises(ValueError, match="there is no folder"):
        LocalEmbeddings(tmp_path / "missing")
    with pytest.raises(ValueError, match="Did you mean 'mean'"):
        LocalEmbeddings(pooling="means")
