# What building the core library needs. These are found by file, because the names of their CMake
# packages and targets differ from one distribution and version to the next.

include(${CMAKE_CURRENT_LIST_DIR}/import-library.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/static-link.cmake)

find_package(Threads REQUIRED)
poppack_import_library(zstd REQUIRED)
find_path(POPPACK_zstd_INCLUDE_DIR zstd.h REQUIRED)
find_path(POPPACK_xxhash_INCLUDE_DIR xxhash.h REQUIRED)
find_path(POPPACK_flatbuffers_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_program(POPPACK_FLATC flatc REQUIRED)
target_include_directories(poppack::zstd INTERFACE "${POPPACK_zstd_INCLUDE_DIR}")

# For the tests. Like the library, they need only its header.
add_library(poppack::xxhash INTERFACE IMPORTED)
target_include_directories(poppack::xxhash INTERFACE "${POPPACK_xxhash_INCLUDE_DIR}")
target_compile_definitions(poppack::xxhash INTERFACE XXH_INLINE_ALL)

find_package(fmt REQUIRED)
