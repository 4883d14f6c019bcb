"""Tautomer on ONNX models, measured in ONNX Runtime."""
