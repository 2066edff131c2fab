cmake_minimum_required(VERSION 3.20.6)

project(BrainTumorSeg)

# The extension has no web address yet: see docs/publishing.md.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_CONTRIBUTORS "The BrainTumorSeg contributors")
set(EXTENSION_DESCRIPTION "Outlines gliomas in MRI, offline and without a graphics card. For research use.")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE ${CMAKE_CURRENT_SOURCE_DIR}/LICENSE)
set(EXTENSION_README_FILE ${CMAKE_CURRENT_SOURCE_DIR}/README.md)

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(BrainTumorSeg)

install(
  FILES LICENSE BrainTumorSeg/BrainTumorSegLib/models/terms.txt BrainTumorSeg/BrainTumorSegLib/models/atlas-licence.txt
  DESTINATION ${Slicer_INSTALL_SHARE_DIR}/licences
  COMPONENT RuntimeLibraries
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
