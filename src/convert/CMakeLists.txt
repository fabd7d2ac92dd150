poppack_import_library(zip REQUIRED)
find_path(POPPACK_zip_INCLUDE_DIR zip.h REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
poppack_add_library(poppack_convert convert ${sources})
target_include_directories(poppack_convert SYSTEM PRIVATE "${POPPACK_zip_INCLUDE_DIR}")
target_link_libraries(poppack_convert PUBLIC poppack PRIVATE poppack::zip
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
