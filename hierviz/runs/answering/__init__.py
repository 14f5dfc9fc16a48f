"""Answering new cases: the decision rule, what is unfamiliar, reading inputs, and ONNX files."""
