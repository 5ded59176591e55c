"""Compilation, vectors, threads, progress, and the constants that set speed."""
