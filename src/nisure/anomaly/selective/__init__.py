"""The selective test of a mask that a network chose from the same image."""
