"""Features of voxels and superpixels, one family a file."""
