"""Algorithms 1 and 2 of Zhuang et al., as published: power with no allowance for a lucky pilot."""
