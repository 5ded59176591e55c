"""Distances and group statistics of dense and sparse rows."""
