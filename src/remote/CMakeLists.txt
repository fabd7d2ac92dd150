if(NOT POPPACK_WITH_REMOTE)
  poppack_add_library(poppack_remote without_remote absent.cpp location.cpp url/url_text.cpp)
  target_link_libraries(poppack_remote PUBLIC poppack)
  return()
endif()

poppack_import_library(hiredis REQUIRED)
find_path(POPPACK_hiredis_INCLUDE_DIR hiredis/hiredis.h REQUIRED)
# For its headers: see common/curl_library.hpp.
find_package(CURL 7.87 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
poppack_import_crypto(REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/absent\\.cpp$")
poppack_add_library(poppack_remote remote ${sources})
target_include_directories(poppack_remote SYSTEM PRIVATE ${CURL_INCLUDE_DIRS}
                           "${POPPACK_hiredis_INCLUDE_DIR}")
target_link_libraries(poppack_remote PUBLIC poppack
  PRIVATE poppack::hiredis poppack::crypto
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(poppack_remote PRIVATE POPPACK_BUNDLED_CURL=$<BOOL:${POPPACK_BUNDLED_CURL}>)
# See open.cpp.
target_link_options(poppack_remote INTERFACE LINKER:--undefined=poppackOfferUrlOpener)
