"""The single-pass leader algorithm of Raskutti and Leckie."""
