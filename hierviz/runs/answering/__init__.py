"""A finished model on new data: loading it, its decision rule, its answers, and ONNX files."""
