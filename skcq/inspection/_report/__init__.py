"""The interactive HTML report: its content, its map and its templates."""
