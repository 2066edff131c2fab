"""The experiments of Wu et al. (2019). Like the paper, they use T2 unless they say otherwise."""
