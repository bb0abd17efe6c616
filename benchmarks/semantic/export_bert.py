"""Write a BERT encoder's safetensors weights as a folder that `LocalEmbeddings` can load.

This spares the benchmark a PyTorch install. It runs in the peer's environment, which has `onnx`:
`python export_bert.py REPOSITORY FOLDER`.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

TOKENIZER_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json"]
INPUTS = ["input_ids", "attention_mask"]


class Graph:
    def __init__(self, weights: dict[str, np.ndarray], config: dict) -> None:
        self.weights, self.config = weights, config
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: object) -> str:
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, value: np.ndarray | np.generic) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def dense(self, x: str, name: str) -> str:
        product = self.op("MatMul", x, self.weights[f"{name}.weight"].T)
        return self.op("Add", product, self.weights[f"{name}.bias"])

    def add_and_norm(self, x: str, residual: str, name: str) -> str:
        scale, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        total, epsilon = self.op("Add", x, residual), self.config["layer_norm_eps"]
        return self.op("LayerNormalization", total, scale, bias, epsilon=epsilon)

    def embeddings(self) -> str:
        words, positions, types = (
            self.weights[f"embeddings.{part}_embeddings.weight"]
            for part in ("word", "position", "token_type")
        )
        length = self.op("Shape", "input_ids", start=1)
        places = self.op("Slice", positions + types[0], np.array([0]), length)
        return self.add_and_norm(self.op("Gather", words, "input_ids"), places, "embeddings")

    def layer(self, x: str, mask: str, name: str) -> str:
        heads = self.config["num_attention_heads"]
        size = self.config["hidden_size"] // heads

        def split(part: str, order: list[int]) -> str:
            projected = self.dense(x, f"{name}.attention.self.{part}")
            shaped = self.op("Reshape", projected, np.array([0, 0, heads, size]))
            return self.op("Transpose", shaped, perm=order)

        scores = self.op("MatMul", split("query", [0, 2, 1, 3]), split("key", [0, 2, 3, 1]))
        scores = self.op("Add", self.op("Mul", scores, np.float32(size**-0.5)), mask)
        mixed = self.op("MatMul", self.op("Softmax", scores), split("value", [0, 2, 1, 3]))
        mixed = self.op("Transpose", mixed, perm=[0, 2, 1, 3])
        mixed = self.op("Reshape", mixed, np.array([0, 0, -1]))
        attended = self.dense(mixed, f"{name}.attention.output.dense")
        x = self.add_and_norm(attended, x, f"{name}.attention.output")
        wide = self.op("Gelu", self.dense(x, f"{name}.intermediate.dense"))
        return self.add_and_norm(self.dense(wide, f"{name}.output.dense"), x, f"{name}.output")

    def model(self) -> onnx.ModelProto:
        present = self.op("Cast", "attention_mask", to=TensorProto.FLOAT)
        mask = self.op("Mul", self.op("Sub", present, np.float32(1)), np.float32(1e4))
        mask = self.op("Unsqueeze", mask, np.array([1, 2]))
        x = self.embeddings()
        for number in range(self.config["num_hidden_layers"]):
            x = self.layer(x, mask, f"encoder.layer.{number}")
        inputs = [helper.make_tensor_value_info(n, TensorProto.INT64, ["b", "t"]) for n in INPUTS]
        output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "bert", inputs, [output], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)


def export(repository: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in TOKENIZER_FILES:
        shutil.copyfile(hf_hub_download(repository, name), folder / name)
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    config = json.loads((folder / "config.json").read_text())
    onnx.save(Graph(weights, config).model(), folder / "model.onnx")


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
