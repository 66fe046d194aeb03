"""Is a permutation distribution normal? The audit of Al-Rawi et al., and a test that allows for ties."""
