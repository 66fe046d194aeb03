"""Long calibration studies. Run one with `.venv/bin/python -m validation.NAME`."""
