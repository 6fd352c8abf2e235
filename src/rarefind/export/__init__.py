"""A model as one ONNX file, traced from the code that scores."""
