# Always shared, and with one name for good, unlike the C++ libraries.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(poppack_c SHARED ${sources})
add_library(poppack::c ALIAS poppack_c)
poppack_configure(poppack_c)
target_include_directories(poppack_c
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(poppack_c PRIVATE poppack_cache poppack_json poppack_remote poppack_sign
                      poppack_support)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(poppack_c PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(poppack_c PROPERTIES
  EXPORT_NAME c
  SOVERSION 1
  INTERFACE_COMPILE_FEATURES ""
  LINK_DEPENDS "${exports}"
  INSTALL_RPATH "$ORIGIN")
set_property(GLOBAL APPEND PROPERTY POPPACK_INSTALLED_TARGETS poppack_c)
