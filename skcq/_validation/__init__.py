"""Validation and conversion of arrays, frames, tensors, pipelines and parameters."""
