"""The experiments of Zhuang et al., Synthetic power analyses."""
