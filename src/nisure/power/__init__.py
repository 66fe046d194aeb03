"""How many subjects does a study need? Power curves calibrated by a pilot's own evidence."""
