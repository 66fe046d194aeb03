"""A classifier in a small sphere around every voxel."""
