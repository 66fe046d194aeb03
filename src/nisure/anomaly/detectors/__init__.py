"""Models of healthy maps: the z-map, and a network on top of it."""
