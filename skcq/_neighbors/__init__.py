"""Spatial indexes and nearest-center search."""
