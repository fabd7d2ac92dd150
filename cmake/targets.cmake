# What every target of ours has in common.

# The headers of src/support and src/os, which all of Poppack's code shares and users never see.
# Their code is in the core library. fmt is headers alone, so the installed library does not need it.
add_library(poppack_support INTERFACE)
target_include_directories(poppack_support INTERFACE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(poppack_support INTERFACE fmt::fmt-header-only)

function(poppack_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wconversion -Wshadow
                         $<$<BOOL:${POPPACK_WERROR}>:-Werror>)
  # Even inside a project that turns them off for its own code.
  target_compile_options(${target} PRIVATE -fexceptions -frtti)
  # In a unity build each folder, with its subfolders, is one unit, so private names must differ
  # within it.
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^/.*\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  foreach(source ${sources})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE relative)
    cmake_path(GET relative PARENT_PATH folder)
    string(REGEX MATCH "^[^/]+(/[^/]+)?" folder "${folder}")
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder})
  endforeach()
  # GCC 12 reports impossible overlaps inside std::string's operator+.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
  # A unit may have more sections than an ordinary object file of Windows holds.
  target_compile_options(${target} PRIVATE $<$<PLATFORM_ID:Windows>:-Wa,-mbig-obj>)
  # There GCC does not align the stack for the wide vectors that it spills.
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
  # Unlike GCC's, Clang's -Wconversion would include it.
  target_compile_options(${target} PRIVATE -Wno-sign-conversion)
endfunction()

# A library that users link as poppack::<name>. BUILD_SHARED_LIBS says whether it is shared.
function(poppack_add_library target name)
  add_library(${target} ${ARGN})
  add_library(poppack::${name} ALIAS ${target})
  poppack_configure(${target})
  poppack_let_linker_trim(${target})
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # What poppack_support gives. As a link, it would have to be in the exports of a parent project.
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_include_directories(${target} SYSTEM PRIVATE
    $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE FMT_HEADER_ONLY=1)
  # The ABI is not promised, so each version has a name of its own.
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    SOVERSION ${PROJECT_VERSION}
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    INSTALL_RPATH "${POPPACK_ORIGIN}")
  set_property(GLOBAL APPEND PROPERTY POPPACK_INSTALLED_TARGETS ${target})
endfunction()
