cmake_minimum_required(VERSION 3.21)
project(tiny_framework LANGUAGES CXX)

if(NOT TARGET poppack::poppack)
  find_package(poppack REQUIRED)
endif()

add_executable(tiny_framework compiler.cpp graph.cpp main.cpp runtime.cpp)
target_link_libraries(tiny_framework PRIVATE poppack::poppack ${CMAKE_DL_LIBS})
