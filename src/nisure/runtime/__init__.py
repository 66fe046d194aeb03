"""What every analysis runs on: errors, seeds, chunks, progress and stored files."""
