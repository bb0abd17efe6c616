"""Run with `python -m benchmarks.semantic --data DIR`. See README.md in this folder."""

import argparse
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from benchmarks.semantic import accuracy, peer, speed, tasks
from benchmarks.semantic.vectors import Stored
from langchain_routing import LocalEmbeddings
from langchain_routing.semantic.local import FULL_FILE

PARTS = ["six", "long", "shapes", "speed"]
MODELS = ["MiniLM", "MiniLM-quantised", "e5-small-v2"]


def show(title: str, rows: Iterable[list[str]]) -> None:
    print(f"\n### {title}\n")
    for number, row in enumerate(rows):
        print(f"| {' | '.join(row)} |", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")


def embedder(model: str, folder: Path) -> LocalEmbeddings:
    if model == "e5-small-v2":
        exported = peer.export_onnx("intfloat/e5-small-v2", folder / model)
        return LocalEmbeddings(exported, prefix="query: ")
    return LocalEmbeddings(file=FULL_FILE) if model == "MiniLM" else LocalEmbeddings()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.semantic")
    parser.add_argument("--data", type=Path, required=True, help="holds clinc150/ and banking77/")
    parser.add_argument("--cache", type=Path, default=Path(".benchmarks/semantic"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    sources = tasks.public_sources(options.data)
    long = tasks.long_prompt_tasks(held_out=True)
    texts = {text for source in sources for text, _ in source.train + source.test}
    texts |= {text for text, _ in long[-1].draws[0].prompts}
    texts |= {text for examples in long[-1].draws[0].routes.values() for text in examples}
    peer.set_up()

    @cache
    def vectors(model: str) -> Stored:
        return Stored(options.cache / f"{model}.npz", embedder(model, options.cache), texts)

    with peer.running() as ask:
        suites = {
            "six": ("the six tasks", tasks.six_tasks(*sources), ask),
            "long": ("held-out long prompts", long, ask),
            "shapes": ("other task shapes", tasks.other_shapes(*sources), None),
        }
        for part in filter(suites.__contains__, options.parts):
            title, suite, rival = suites[part]
            for model in options.models:
                rows = accuracy.table(suite, vectors(model), rival)
                show(f"Balanced error in per cent: {title}, {model}", rows)
        if "speed" in options.parts:
            ready = speed.ready_vectors(sources[0], vectors(options.models[0]), ask)
            show("A decision on ready vectors", ready)
            show("A whole decision", speed.whole_decision(sources[0], options.cache, ask))


if __name__ == "__main__":
    main()
