"""How fast real models run on XNNPACK, beside the stock lowering and ONNX Runtime."""
