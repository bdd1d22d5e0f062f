"""Runs a small graph on inputs of growing size."""

import numpy as np
import onnx.parser
import onnxruntime

model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    square (float[N, N] x) => (float[N, N] y) {
        product = MatMul(x, x)
        y = Relu(product)
    }
""")
session = onnxruntime.InferenceSession(
    model.SerializeToString(), providers=["CUDAExecutionProvider"]
)
assert session.get_providers()[0] == "CUDAExecutionProvider"
for size in range(128, 1281, 128):
    values = (np.arange(size * size).reshape(size, size) % 7 - 3).astype(np.float32)
    (result,) = session.run(None, {"x": values})
    print("sum:", result.astype(np.int64).sum())
