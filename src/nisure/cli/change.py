"""`nisure change`."""


def change() -> str:
    """Change maps from pairs of T1 scans."""
    raise NotImplementedError
