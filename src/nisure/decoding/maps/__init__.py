"""Family-wise inference on accuracy maps, for searchlights and groups."""
