"""He and Takeuchi (2024): the null experiment, the two tables and the example cases."""
