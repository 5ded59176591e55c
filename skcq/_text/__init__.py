"""Cleaning, tokenizing and embedding text."""
