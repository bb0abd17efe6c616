"""Files as people type and save them, and files past the limits."""

import codecs

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_routing.config import ConfigError, parse_description, read_description
from langchain_routing.config.document import MAX_BYTES

WITH_EXAMPLES = "policies: [semantic]\nroutes:\n  - model: a\n    examples:\n"


@pytest.mark.parametrize(
    "typed",
    [
        *("yes", "No", "404", "1.10", "null", "~", "010", "1:30", "2024-01-02", "1e3", "="),
        *("translate: good morning", "error: 404", "Summarise:", "echo ${HOME}", "os.environ/HOME"),
        *('say: "hello"', "say: 'hello'", "what is C# for?", "größe 日本語"),
    ],
)
def test_an_unquoted_example_is_the_text_that_was_typed(write, typed):
    [route] = read_description(write(f"{WITH_EXAMPLES}      - {typed}\n")).build_routes()
    assert route.examples == (typed,)


@pytest.mark.parametrize(
    "typed", ["a: b: c", "*bold* text", "!help me", "[1, 2]", "# note", "{a: 1}", "close issue #12"]
)
def test_an_example_that_yaml_reads_otherwise_asks_for_quotes(write, typed):
    with pytest.raises(ConfigError, match=r"(?i)line 5.*quote"):
        read_description(write(f"{WITH_EXAMPLES}      - {typed}\n"))


def test_a_comment_may_follow_an_example(write):
    [route] = read_description(write(f"{WITH_EXAMPLES}      - hi  # a greeting\n")).build_routes()
    assert route.examples == ("hi",)


def test_each_value_is_read_as_its_key_calls_for(write):
    description = read_description(
        write("""
        name: 1.10
        timeout: "1e2"
        max_attempts: 010
        failover_on_refusal: yes
        routes:
          - {name: 404, model: 4, region: no, retry_first: on, options: {seed: 7, user: "7"}}
        """)
    )
    [route] = description.build_routes()
    assert (description.name, route.name, route.model, route.region) == ("1.10", "404", "4", "no")
    assert (route.retry_first, route.options) == (True, {"seed": 7, "user": "7"})
    expected = {"timeout": 100, "max_attempts": 10, "failover_on_refusal": True}
    assert description.build_settings() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(write, encoding):
    text = f"{WITH_EXAMPLES}      - café: crème\n".replace("\n", "\r\n")
    [route] = read_description(write(text.encode(encoding))).build_routes()
    assert route.examples == ("café: crème",)


def test_anchors_and_merges(write):
    text = "routes:\n  - &first {name: a, model: m, region: eu}\n  - {<<: *first, name: b}\n"
    routes = read_description(write(text)).build_routes()
    assert [(r.name, r.model, r.region) for r in routes] == [("a", "m", "eu"), ("b", "m", "eu")]


def laughs():
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(12)]
    return "\n".join(["l0: &l0 x", *levels])


REFUSED = {
    "cp1252": ("routes:\n  - café au lait".encode("cp1252"), "line 2: .*Save it as UTF-8"),
    "binary": (codecs.BOM_UTF8 + b"\0\1", "Save it as UTF-8"),
    "tabs": ("routes:\n\t- a", "line 2: .*not tabs"),
    "pasted space": ("name:\xa0a\nroutes: [a]", "non-breaking space"),
    "pasted fence": ("```yaml\nroutes: [a]\n```", "Markdown fence"),
    "empty": ("", "needs `routes`"),
    "a list": ("- a", "Expected `key: value`"),
    "duplicate": ("timeout: 1\nroutes: [a]\ntimeout: 2", "line 3: timeout: Duplicate.*line 1"),
    "two documents": ("routes: [a]\n---\nroutes: [b]", "line 3: A second YAML document"),
    "oversized": ("#" * (MAX_BYTES + 1), "larger than"),
    "deep": ("routes: " + "[" * 500_000, "nested more than"),
    "deep by alias": (
        "\n".join(["a0: &a0 x", *(f"a{n + 1}: &a{n + 1} [*a{n}]" for n in range(99))]),
        "nested more than",
    ),
    "many aliases": (laughs(), "aliases written out"),
    "long aliases": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 50}]", "aliases written out"),
    "many routes": (f"routes: [{'a, ' * 1001}]", "longer than 1,000"),
    "cycle": ("routes: &a [*a]", "no earlier anchor"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_file_is_refused(write, content, message):
    with pytest.raises(ConfigError, match=message):
        read_description(write(content))


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "absent.yaml", tmp_path):
        with pytest.raises(ConfigError, match="Can't read the file"):
            read_description(path)


def test_a_tag_runs_no_code(write, tmp_path):
    folder = tmp_path / "made"
    with pytest.raises(ConfigError, match="tags are not allowed"):
        read_description(write(f"routes: !!python/object/apply:os.mkdir ['{folder}']"))
    assert not folder.exists()


@pytest.mark.parametrize("text", [laughs(), "routes: &a [*a]"], ids=["aliases", "cycle"])
def test_data_that_was_parsed_elsewhere_has_the_same_limits(text):
    with pytest.raises(ConfigError, match=r"larger than|nested more than"):
        parse_description(yaml.safe_load(text))


def test_an_example_that_another_parser_changed_is_refused():
    data = yaml.safe_load(f"{WITH_EXAMPLES}      - 1.10\n")
    with pytest.raises(ConfigError, match=r"proxy: routes\[0\].examples\[0\]: .*Quote it"):
        parse_description(data, where="proxy")


KEYS = st.sampled_from(
    [
        *("routes", "policies", "model", "name", "examples", "client", "price", "options"),
        *("semantic", "sticky", "in_region", "default", "circuit_breaker", "version", "<<", "x"),
    ]
)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | KEYS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(route=st.dictionaries(KEYS, DATA, max_size=2), rest=st.dictionaries(KEYS, DATA, max_size=1))
def test_any_data_builds_or_gives_a_config_error(tmp_path_factory, route, rest):
    data = {"routes": [{"model": "m", **route}], **rest}
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(yaml.safe_dump(data))
    for read in (lambda: read_description(path), lambda: parse_description(data)):
        try:
            description = read()
            description.build_settings()
        except ConfigError as error:
            assert error.where
        else:
            assert description.build_routes()
