# A parent project in the style of LLVM's. .ci/packaging builds it.
cmake_minimum_required(VERSION 3.21)
project(compiler LANGUAGES CXX)

string(APPEND CMAKE_CXX_FLAGS " -fno-exceptions")
add_compile_options(-fno-rtti)

include(FetchContent)
FetchContent_Declare(poppack SOURCE_DIR "${CMAKE_CURRENT_SOURCE_DIR}/../..")
FetchContent_MakeAvailable(poppack)

add_library(runtime STATIC runtime.cc)
target_link_libraries(runtime PUBLIC poppack::poppack)
add_executable(compiler main.cc)
target_link_libraries(compiler PRIVATE runtime)

install(TARGETS runtime EXPORT compiler-targets)
install(EXPORT compiler-targets DESTINATION lib/cmake/compiler)
export(EXPORT compiler-targets FILE compiler-targets.cmake)
