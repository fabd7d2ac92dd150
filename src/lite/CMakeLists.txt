# Always static, and with xxHash compiled in, so that it brings no dependency.
add_library(poppack_lite STATIC poppack_lite.c)
add_library(poppack::lite ALIAS poppack_lite)
target_include_directories(poppack_lite
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE "${PROJECT_SOURCE_DIR}/include/poppack")
target_include_directories(poppack_lite SYSTEM PRIVATE "${POPPACK_xxhash_INCLUDE_DIR}")
target_compile_options(poppack_lite PRIVATE -Wall -Wextra -Wpedantic -Wconversion -Wshadow
                       -ffunction-sections -fdata-sections $<$<BOOL:${POPPACK_WERROR}>:-Werror>)
set_target_properties(poppack_lite PROPERTIES
  EXPORT_NAME lite
  C_STANDARD 99
  C_EXTENSIONS OFF
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  UNITY_BUILD OFF)
set_property(GLOBAL APPEND PROPERTY POPPACK_INSTALLED_TARGETS poppack_lite)

include(CheckCSourceCompiles)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_FLAGS -mavx2)
check_c_source_compiles("int main(void) { return __builtin_cpu_supports(\"avx2\"); }" POPPACK_LITE_AVX2)
cmake_pop_check_state()
if(POPPACK_LITE_AVX2)
  target_sources(poppack_lite PRIVATE hash_avx2.c)
  set_source_files_properties(hash_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
  target_compile_definitions(poppack_lite PRIVATE POPPACK_LITE_AVX2)
endif()

if(POPPACK_INSTALL)
  install(FILES poppack_lite.c "${PROJECT_SOURCE_DIR}/include/poppack/poppack_lite.h"
          DESTINATION "${CMAKE_INSTALL_DATADIR}/poppack/lite")
endif()
