# .ci/static_link builds and runs these.
cmake_minimum_required(VERSION 3.21)
project(static_link LANGUAGES CXX)

find_package(poppack REQUIRED COMPONENTS sign)

foreach(name hello load save sign)
  add_library(${name}_code OBJECT ${name}.cc)
  target_link_libraries(${name}_code PUBLIC poppack::poppack)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${name}_code)
  target_link_options(${name} PRIVATE -static)
endforeach()
target_link_libraries(sign PRIVATE poppack::sign)

# glibc warns of calls that need the dynamic loader. OpenSSL has some.
target_link_options(load PRIVATE LINKER:--fatal-warnings)
target_link_options(save PRIVATE LINKER:--fatal-warnings)

# With the system's shared libraries.
foreach(name hello load)
  add_executable(${name}_dynamic)
  target_link_libraries(${name}_dynamic PRIVATE ${name}_code)
endforeach()

# As a runtime that ships as a shared library.
set_target_properties(load_code PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(runtime SHARED)
target_link_libraries(runtime PRIVATE load_code)
