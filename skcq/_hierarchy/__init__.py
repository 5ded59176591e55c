"""Seeding, linkage and cutting of hierarchical clustering trees."""
