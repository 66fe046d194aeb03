"""Maps of growth and atrophy from pairs of T1 scans."""
