"""Work in a process of its own, so that Slicer stays responsive and can end it at once. Nothing here touches MRML."""
