"""Mathematics with no brain in it."""
