cmake_minimum_required(VERSION 3.21)
project(c_program LANGUAGES C)

if(NOT TARGET poppack::c)
  find_package(poppack REQUIRED COMPONENTS c)
endif()

add_executable(c_program main.c)
target_link_libraries(c_program PRIVATE poppack::c)
