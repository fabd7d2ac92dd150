find_package(CLI11 REQUIRED)

set(tools popinspect poppack)
if(POPPACK_WITH_CACHE)
  list(APPEND tools popcache)
endif()

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(poppack_tools_common STATIC ${common_sources})
poppack_configure(poppack_tools_common)
target_include_directories(poppack_tools_common PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(poppack_tools_common PUBLIC poppack::json poppack::code poppack::convert
                      poppack_remote poppack_sign poppack_support CLI11::CLI11)

foreach(tool ${tools})
  file(GLOB tool_sources CONFIGURE_DEPENDS "${tool}/*.cpp")
  add_executable(${tool}_tool ${tool_sources})
  poppack_configure(${tool}_tool)
  target_link_libraries(${tool}_tool PRIVATE poppack_tools_common)
  # An optimised flag parser takes twice as long to compile and saves nothing.
  set_source_files_properties(${tool}/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
  set_target_properties(${tool}_tool PROPERTIES
    OUTPUT_NAME ${tool}
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
    INSTALL_RPATH "${POPPACK_ORIGIN}/${POPPACK_BIN_TO_LIB}")
  if(POPPACK_INSTALL)
    install(TARGETS ${tool}_tool)
  endif()
endforeach()

if(NOT POPPACK_WITH_CACHE)
  return()
endif()
target_link_libraries(popcache_tool PRIVATE poppack::cache)
set(layer "")
if(POPPACK_WITH_OPENCL)
  set(layer "${POPPACK_BIN_TO_LIB}/$<TARGET_FILE_NAME:poppack_opencl_layer>")
  add_dependencies(popcache_tool poppack_opencl_layer)
  target_compile_definitions(popcache_tool PRIVATE POPPACK_WITH_OPENCL)
  target_include_directories(popcache_tool SYSTEM PRIVATE "${OpenCL_INCLUDE_DIR}")
endif()
target_compile_definitions(popcache_tool PRIVATE POPPACK_LAYER_FROM_TOOL="${layer}")
