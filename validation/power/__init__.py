"""Studies of `power_analysis`: populations, the truth from whole studies, and tables of pilots."""
