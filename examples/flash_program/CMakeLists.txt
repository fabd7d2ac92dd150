cmake_minimum_required(VERSION 3.21)
project(flash_program LANGUAGES C)

if(NOT TARGET poppack::lite)
  find_package(poppack REQUIRED COMPONENTS lite)
  find_program(POPPACK_TOOL poppack REQUIRED)
endif()

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
add_custom_command(OUTPUT flash.c flash.pop VERBATIM
  COMMAND ${POPPACK_TOOL} create flash.pop --manifest "${here}/manifest.json"
  COMMAND "${CMAKE_COMMAND}" -P "${here}/embed.cmake"
  DEPENDS manifest.json portable.txt dsp.txt embed.cmake)
add_library(flash_image OBJECT flash.c)
set_target_properties(flash_image PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # It is generated.

add_executable(flash_program main.c)
target_link_libraries(flash_program PRIVATE flash_image poppack::lite)
