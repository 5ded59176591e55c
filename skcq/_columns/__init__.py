"""Column types: detection, encoding, and values in the units of the user."""
