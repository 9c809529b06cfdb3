"""Files and URLs, ONNX sessions and executors."""
