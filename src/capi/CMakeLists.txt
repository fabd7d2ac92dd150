file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(POPPACK_WITH_CACHE)
  list(FILTER sources EXCLUDE REGEX "/caching_absent\\.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/caching\\.cpp$")
endif()
add_library(poppack_c_objects OBJECT ${sources})
poppack_configure(poppack_c_objects)
poppack_let_linker_trim(poppack_c_objects)
target_link_libraries(poppack_c_objects PRIVATE poppack poppack_support)
set_target_properties(poppack_c_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
# A static link takes each of these only if the program calls it.
set_source_files_properties(caching.cpp writing.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

function(poppack_add_c_library name type)
  add_library(poppack_${name} ${type} $<TARGET_OBJECTS:poppack_c_objects>)
  add_library(poppack::${name} ALIAS poppack_${name})
  target_include_directories(poppack_${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(poppack_${name} PRIVATE poppack_json)
  set_target_properties(poppack_${name} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME poppack_c)
  set_property(GLOBAL APPEND PROPERTY POPPACK_INSTALLED_TARGETS poppack_${name})
endfunction()

# It has every part, and one name for good, unlike the C++ libraries.
poppack_add_c_library(c SHARED)
target_link_libraries(poppack_c PRIVATE $<TARGET_NAME_IF_EXISTS:poppack_cache> poppack_remote
                      poppack_sign)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
if(WIN32)
  target_compile_definitions(poppack_c_objects PRIVATE POPPACK_BUILDING_DLL)
elseif(APPLE)
  set_target_properties(poppack_c_objects PROPERTIES CXX_VISIBILITY_PRESET hidden)
else()
  target_link_options(poppack_c PRIVATE "LINKER:--version-script=${exports}")
endif()
set_target_properties(poppack_c PROPERTIES
  SOVERSION 1
  LINK_DEPENDS "${exports}"
  INSTALL_RPATH "${POPPACK_ORIGIN}")

# A program adds poppack::sign, poppack::remote and poppack::cache to this one if it wants them.
if(NOT BUILD_SHARED_LIBS)
  poppack_add_c_library(c_static STATIC)
endif()
