"""
SimpleITK, made ready for threads. Import it from here.

ITK makes its global objects when they are first used, and lists them without a lock (ITK's issue 5493). If that happens
on two threads at once, the process can crash, or hang as it exits. So they are made here, under Python's import lock.
"""

import SimpleITK as sitk

__all__ = ["sitk"]

sitk.ImageFileReader().GetRegisteredImageIOs()
sitk.ConnectedComponent(sitk.Resample(sitk.Image([2, 2, 2], sitk.sitkUInt8)))
