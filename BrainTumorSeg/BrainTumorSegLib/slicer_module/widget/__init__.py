"""The module's panel in Slicer: the only code that touches Qt."""
