"""Sufficient statistics and formulas of the cluster validity criteria."""
