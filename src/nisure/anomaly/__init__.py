"""Is this person's map abnormal? Normative models, with conformal and selective p-values."""
