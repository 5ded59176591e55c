"""Make a partition satisfy the bounds and the constraints that the user gave."""
