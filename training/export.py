"""Writing a trained network as ONNX."""

import io
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from .examples import Examples
from .model import UNet

# Smaller arrays stay in full precision. The filters that must sum to zero are among them.
_HALVED = 10_000


def export(network: UNet, sample: Examples, path: Path) -> None:
    """The large arrays are stored as float16, and widened once when the file is loaded."""
    inputs = tuple(torch.from_numpy(array[:1]) for array in sample[:2])
    sizes = {2: "y", 3: "x"}
    traced = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        inputs,
        traced,
        dynamo=False,
        input_names=["slices", "lags"],
        output_names=["change"],
        dynamic_axes={"slices": sizes, "change": sizes},
        opset_version=17,
    )
    model = onnx.load_from_string(traced.getvalue())
    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.size >= _HALVED and values.dtype == np.float32:
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    for node in model.graph.node:
        node.ClearField("doc_string")
    onnx.checker.check_model(model)
    onnx.save(model, path)
