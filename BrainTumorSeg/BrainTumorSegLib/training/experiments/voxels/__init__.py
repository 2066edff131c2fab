"""What the experiments on the two forest methods share."""
