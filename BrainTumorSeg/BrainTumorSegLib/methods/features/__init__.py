"""Features of voxels that several methods use, one family a file."""
