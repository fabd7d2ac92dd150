find_package(OpenCL REQUIRED)

# Shared by the library and the layer. It calls OpenCL only through a table, and so links none.
file(GLOB sources CONFIGURE_DEPENDS shared/*.cpp)
add_library(poppack_opencl_shared OBJECT ${sources})
poppack_configure(poppack_opencl_shared)
target_include_directories(poppack_opencl_shared SYSTEM PUBLIC ${OpenCL_INCLUDE_DIRS})
target_link_libraries(poppack_opencl_shared PUBLIC poppack_cache poppack_support)

file(GLOB sources CONFIGURE_DEPENDS library/*.cpp)
poppack_add_library(poppack_opencl opencl ${sources})
target_link_libraries(poppack_opencl PUBLIC poppack_cache OpenCL::OpenCL
                      PRIVATE $<BUILD_INTERFACE:poppack_opencl_shared>)

file(GLOB sources CONFIGURE_DEPENDS layer/*.cpp)
add_library(poppack_opencl_layer MODULE ${sources})
poppack_configure(poppack_opencl_layer)
target_link_libraries(poppack_opencl_layer PRIVATE poppack_opencl_shared)
# Never unloaded: the driver's threads and exit() hold its callbacks.
target_link_options(poppack_opencl_layer PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/layer/exports.map" LINKER:-z,nodelete)
# popcache finds it by the same relative path in the build tree as in an installation.
set_target_properties(poppack_opencl_layer PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin/${POPPACK_BIN_TO_LIB}"
  INSTALL_RPATH "$ORIGIN")
set_target_properties(poppack_opencl_shared poppack_opencl_layer PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
if(POPPACK_INSTALL)
  install(TARGETS poppack_opencl_layer LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
