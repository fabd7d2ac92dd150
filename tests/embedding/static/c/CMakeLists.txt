# .ci/static_link builds and runs these. The project knows nothing of C++.
cmake_minimum_required(VERSION 3.21)
project(static_link LANGUAGES C)

find_package(poppack REQUIRED COMPONENTS c_static sign remote cache)

function(add_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE poppack::c_static ${ARGN})
endfunction()

add_program(load load.c -static -Wl,--fatal-warnings)
add_program(save ../../../../examples/c_program/main.c -static -Wl,--fatal-warnings)
add_program(load_signed load.c poppack::sign -static)
add_program(load_url load.c poppack::remote)
add_program(cache cache.c poppack::cache)
