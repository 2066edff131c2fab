"""Work in other processes, on this machine or a cluster: for Slicer's jobs, for batches and for training."""
