"""k-means++ initialization and Lloyd's algorithm."""
