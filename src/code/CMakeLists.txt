poppack_import_library(lz4 REQUIRED)
find_path(POPPACK_lz4_INCLUDE_DIR lz4.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
poppack_add_library(poppack_code code ${sources})
target_include_directories(poppack_code SYSTEM PRIVATE "${POPPACK_lz4_INCLUDE_DIR}")
target_link_libraries(poppack_code PUBLIC poppack PRIVATE poppack::lz4 poppack::zstd)
