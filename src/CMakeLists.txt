set(generated_dir "${CMAKE_CURRENT_BINARY_DIR}/generated")
set(schemas "${PROJECT_SOURCE_DIR}/schema/descriptor.fbs" "${PROJECT_SOURCE_DIR}/schema/index.fbs")
set(generated_headers "${generated_dir}/descriptor_generated.h" "${generated_dir}/index_generated.h")
add_custom_command(
  OUTPUT ${generated_headers}
  COMMAND "${POPPACK_FLATC}" --cpp -o "${generated_dir}" ${schemas}
  DEPENDS ${schemas} "${POPPACK_FLATC}"
  COMMENT "Compiling the schemas"
  VERBATIM)
add_custom_target(poppack_schemas DEPENDS ${generated_headers})

# Each folder depends only on those before it.
include(os/sources.cmake)
set(sources ${os_sources})
foreach(layer support io codec target format container model)
  file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS "${layer}/*.cpp")
  list(APPEND sources ${layer_sources})
endforeach()

poppack_add_library(poppack poppack ${sources})
add_dependencies(poppack poppack_schemas)
target_include_directories(poppack SYSTEM PRIVATE "${generated_dir}"
                           "${POPPACK_flatbuffers_INCLUDE_DIR}" "${POPPACK_xxhash_INCLUDE_DIR}")
target_link_libraries(poppack PRIVATE poppack::zstd Threads::Threads ${os_libraries})
# File by file it takes several times as long to build, and makes programs larger.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(poppack PROPERTIES UNITY_BUILD ON)
endif()
if(NOT BUILD_SHARED_LIBS)
  target_link_options(poppack INTERFACE LINKER:${POPPACK_TRIM_FLAG})
  foreach(library IN LISTS POPPACK_CXX_RUNTIME)
    target_link_libraries(poppack INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
  endforeach()
endif()
# A user's shared library exports all that it takes from ours, so none of that can be dropped. One
# that only reads must not take the Writer.
file(GLOB writing_sources CONFIGURE_DEPENDS container/write/*.cpp container/rewrite/*.cpp)
set_source_files_properties(${writing_sources} PROPERTIES UNITY_GROUP writing)
# Each has its own copy of xxHash, which runs at full speed in debug builds too.
set_source_files_properties(support/xxh3_baseline.cpp support/xxh3_avx2.cpp support/xxh3_avx512.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-O2;-fno-sanitize=all")
# Has the marked loops vectorised at -O2 too. It links nothing.
target_compile_options(poppack PRIVATE -fopenmp-simd)
target_compile_definitions(poppack PRIVATE
  POPPACK_VERSION="${PROJECT_VERSION}"
  # FlatBuffers is all inline. Under its own name, the linker would mix our copy with a user's.
  flatbuffers=poppack_flatbuffers)

if(POPPACK_WITH_JSON)
  find_package(nlohmann_json 3 REQUIRED)
  poppack_add_library(poppack_json json json/json.cpp json/metadata.cpp)
  # Headers alone, so users of the installed library need neither.
  target_link_libraries(poppack_json PUBLIC poppack
    PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
endif()

# The cache, the tools and the C API link both: with its option off, each only says that it is absent.
if(POPPACK_WITH_SIGN OR POPPACK_WITH_CACHE OR POPPACK_BUILD_TOOLS OR POPPACK_WITH_C)
  add_subdirectory(sign)
endif()
if(POPPACK_WITH_REMOTE OR POPPACK_WITH_CACHE OR POPPACK_BUILD_TOOLS OR POPPACK_WITH_C)
  add_subdirectory(remote)
endif()

if(POPPACK_WITH_CACHE)
  poppack_import_crypto(REQUIRED)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS cache/*.cpp c_source/*.cpp)
  poppack_add_library(poppack_cache cache ${sources})
  target_link_libraries(poppack_cache PUBLIC poppack
                        PRIVATE poppack_remote poppack_sign poppack::crypto Threads::Threads)
endif()

if(POPPACK_WITH_CONVERT)
  add_subdirectory(convert)
endif()

if(POPPACK_WITH_OPENCL)
  add_subdirectory(opencl)
endif()

if(POPPACK_WITH_CODE)
  add_subdirectory(code)
endif()

if(POPPACK_WITH_CUDA)
  add_subdirectory(cuda)
endif()

if(POPPACK_WITH_C)
  add_subdirectory(capi)
endif()
