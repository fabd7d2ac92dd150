if(NOT (POPPACK_BUILD_TOOLS AND POPPACK_BUILD_EXAMPLES AND POPPACK_WITH_OPENCL
        AND POPPACK_WITH_CUDA AND POPPACK_WITH_REMOTE AND POPPACK_WITH_SIGN AND POPPACK_WITH_LITE))
  message(FATAL_ERROR "The benchmarks need the tools, the examples and each POPPACK_WITH_ option; "
                      "or set POPPACK_BUILD_BENCHMARKS to OFF")
endif()
find_package(benchmark REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(poppack_bench ${sources})
poppack_configure(poppack_bench)
target_link_libraries(poppack_bench PRIVATE poppack::cache poppack::cuda poppack::remote poppack::sign
                      poppack::lite poppack::zstd OpenSSL::Crypto benchmark::benchmark nlohmann_json::nlohmann_json)
target_compile_definitions(poppack_bench PRIVATE
                           POPPACK_TOOLS_DIR="$<TARGET_FILE_DIR:popinspect_tool>"
                           POPPACK_CUDA_KIT="${POPPACK_CUDA_KIT}"
                           POPPACK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(one_kernel one_kernel/main.cpp)
poppack_configure(one_kernel)
target_link_libraries(one_kernel PRIVATE poppack::poppack)

add_dependencies(poppack_bench one_kernel popinspect_tool poppack_tool popcache_tool opencl_sgemm opencl_fft
                 nvrtc_compile)
