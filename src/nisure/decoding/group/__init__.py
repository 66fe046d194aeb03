"""Do people in general have the effect? Tests on several subjects' permutation results."""
