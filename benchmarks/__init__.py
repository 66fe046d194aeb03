"""Speed and memory, as ratios to a peer in the same run. Run one with `.venv/bin/python -m benchmarks.NAME`."""
