"""BERT's layers as an ONNX graph over packed tokens: the texts of a batch are concatenated, with no padding.

Every operator but attention works on one token at a time, and attention on one text at a time, so a text's output is
bit-identical in any batch and with any thread count. int8 requires that, because rounding amplifies float noise.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import nn

from topicd.models.encoders.base import Precision

_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {"BiasGelu", "MatMulIntegerToFloat", "MultiHeadAttention"}
_OPSETS, _IR_VERSION = [helper.make_opsetid("", 21), helper.make_opsetid(_RUNTIME_DOMAIN, 1)], 10
_FLOAT, _INT64, _BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
_MAX_ACTIVATION, _ACTIVATION_ZERO_POINT = np.float32(127), np.uint8(128)
_MAX_WEIGHT = 63
"""7 bits, because AVX2 adds two products in 16 bits, which 8-bit weights would saturate."""
_MIN_SCALE = np.float32(1e-20)
_declare = helper.make_tensor_value_info


class _Graph:
    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add_node(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Return the name of the node's output. An operand is such a name, or a constant."""
        inputs = [operand if isinstance(operand, str) else self._add_constant(operand) for operand in operands]
        output, domain = next(self.names), _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, inputs, [output], domain=domain, **attributes))
        return output

    def build_proto(self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> onnx.GraphProto:
        return helper.make_graph(self._nodes, next(self.names), inputs, outputs, self._constants)

    def _add_constant(self, value: Any) -> str:
        array = value.detach().numpy() if isinstance(value, nn.Parameter) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, name := next(self.names)))
        return name


class _BertGraph(_Graph):
    def __init__(self, config: Any, precision: Precision) -> None:
        super().__init__(f"value_{index}" for index in count())
        self._config, self._precision = config, precision
        self._quantized: dict[str, tuple[str, str]] = {}

    def add_layer(self, rows: str, layer: Any) -> str:
        attention, intermediate = layer.attention.self, layer.intermediate.dense
        context = self._add_attention(rows, [attention.query, attention.key, attention.value])
        rows = self._add_residual_output(context, rows, layer.attention.output)
        activations = self.add_node("BiasGelu", self._add_product(rows, intermediate), intermediate.bias)
        return self._add_residual_output(activations, rows, layer.output)

    def _add_attention(self, rows: str, projections: list[nn.Linear]) -> str:
        """Loop over the groups of texts of equal length, which need no mask."""
        width, body = self._config.hidden_size, _Graph(self.names)
        start, end, shape = (body.add_node("Gather", name, "index") for name in ("starts", "ends", "shapes"))
        query_key_value = [
            body.add_node("Reshape", body.add_node("Slice", self._add_product(rows, linear), start, end), shape)
            for linear in projections
        ]
        bias = np.concatenate([linear.bias.detach().numpy() for linear in projections])
        heads = body.add_node("MultiHeadAttention", *query_key_value, bias, num_heads=self._config.num_attention_heads)
        context = body.add_node("Concat", "context", body.add_node("Reshape", heads, [-1, width]), axis=0)
        loop = body.build_proto(
            [_declare("index", _INT64, []), _declare("condition", _BOOL, []), _declare("context", _FLOAT, None)],
            [_declare(body.add_node("Identity", "condition"), _BOOL, []), _declare(context, _FLOAT, None)],
        )
        return self.add_node("Loop", self.add_node("Size", "starts"), True, np.empty((0, width), np.float32), body=loop)

    def _add_residual_output(self, rows: str, residual: str, output: Any) -> str:
        """The fused SkipLayerNormalization is slower than these three operators."""
        projected = self.add_node("Add", self._add_product(rows, output.dense), output.dense.bias)
        total, norm = self.add_node("Add", projected, residual), output.LayerNorm
        return self.add_node("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    def _add_product(self, rows: str, linear: nn.Linear) -> str:
        """Multiply by the weights of `linear`, without its bias."""
        weights = linear.weight.detach().numpy().T
        if self._precision == "float32":
            return self.add_node("MatMul", rows, weights)
        if rows not in self._quantized:  # Query, key and value share their input.
            self._quantized[rows] = self._add_quantization(rows)
        integers, row_scales = self._quantized[rows]
        column_scales = np.maximum(np.abs(weights).max(axis=0) / _MAX_WEIGHT, _MIN_SCALE)
        weights = np.rint(weights / column_scales).astype(np.int8)
        operands = (integers, weights, np.float32(1), column_scales, _ACTIVATION_ZERO_POINT)
        return self.add_node("Mul", self.add_node("MatMulIntegerToFloat", *operands), row_scales)

    def _add_quantization(self, rows: str) -> tuple[str, str]:
        """Return the integers and each token's scale. DynamicQuantizeLinear has one scale for the whole batch."""
        magnitudes = self.add_node("ReduceMax", self.add_node("Abs", rows), [1])
        scales = self.add_node("Max", self.add_node("Div", magnitudes, _MAX_ACTIVATION), _MIN_SCALE)
        scaled = self.add_node("Mul", rows, self.add_node("Reciprocal", scales))
        return self.add_node("QuantizeLinear", scaled, np.float32(1), _ACTIVATION_ZERO_POINT), scales


def serialize_bert_layers(model: Any, precision: Precision) -> bytes:
    """The graph maps `rows`, shape (token_count, hidden_size), to the last layer's output, of the same shape.

    Group i is `rows[starts[i]:ends[i]]`, and `shapes[i]` is its (text_count, length, hidden_size).
    """
    graph, rows = _BertGraph(model.config, precision), "rows"
    for layer in model.encoder.layer:
        rows = graph.add_layer(rows, layer)
    inputs = [
        _declare("rows", _FLOAT, ["token_count", model.config.hidden_size]),
        _declare("starts", _INT64, ["group_count", 1]),
        _declare("ends", _INT64, ["group_count", 1]),
        _declare("shapes", _INT64, ["group_count", 3]),
    ]
    proto = graph.build_proto(inputs, [_declare(rows, _FLOAT, None)])
    serialized: bytes = helper.make_model(proto, opset_imports=_OPSETS, ir_version=_IR_VERSION).SerializeToString()
    return serialized
