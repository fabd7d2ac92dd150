"""Gives stored ONNX models to ONNX Runtime, and stores what it compiles."""
