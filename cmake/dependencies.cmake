# What building the core library needs. These are found by file, because the names of their CMake
# packages and targets differ from one distribution and version to the next.

include(${CMAKE_CURRENT_LIST_DIR}/link-dependencies.cmake)

find_path(POPPACK_zstd_INCLUDE_DIR zstd.h REQUIRED)
find_path(POPPACK_xxhash_INCLUDE_DIR xxhash.h REQUIRED)
find_path(POPPACK_flatbuffers_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_program(POPPACK_FLATC flatc REQUIRED)
target_include_directories(poppack::zstd INTERFACE "${POPPACK_zstd_INCLUDE_DIR}")
target_include_directories(poppack::xxhash INTERFACE "${POPPACK_xxhash_INCLUDE_DIR}")

find_package(fmt REQUIRED)

# Some builds of xxHash choose the CPU's widest vectors at run time, and are three times as fast.
include(CheckCXXSymbolExists)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES poppack::xxhash)
check_cxx_symbol_exists(XXH3_128bits_dispatch xxh_x86dispatch.h POPPACK_XXHASH_DISPATCH)
cmake_pop_check_state()
