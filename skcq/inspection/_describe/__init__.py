"""Cluster summaries: names, profiles and representative samples."""
