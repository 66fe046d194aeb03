"""How good a generator is, judged on subjects and tag combinations that it did not learn from."""
