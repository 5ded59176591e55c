"""The Display classes."""
