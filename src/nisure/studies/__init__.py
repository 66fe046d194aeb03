"""Studies that use all of nisure, and compare its answers with a known truth."""
