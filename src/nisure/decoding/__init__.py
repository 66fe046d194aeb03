"""Is a classifier above chance? Permutation tests of cross-validated accuracy."""
