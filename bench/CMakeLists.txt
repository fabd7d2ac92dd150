if(NOT POPPACK_BUILD_TOOLS)
  message(FATAL_ERROR "The benchmarks run the tools: set POPPACK_BUILD_TOOLS too")
endif()
find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(poppack_bench ${sources})
poppack_configure(poppack_bench)
target_link_libraries(poppack_bench PRIVATE poppack::poppack benchmark::benchmark)
target_compile_definitions(poppack_bench PRIVATE
                           POPPACK_TOOLS_DIR="$<TARGET_FILE_DIR:popinspect_tool>")
add_dependencies(poppack_bench popinspect_tool poppack_tool)
