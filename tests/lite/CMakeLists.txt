find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

set(page "${PROJECT_SOURCE_DIR}/docs/small-reader.md")
add_custom_command(OUTPUT page.c DEPENDS "${page}" VERBATIM
  COMMAND "${PROJECT_SOURCE_DIR}/tests/docs/extract.sh" c "${page}" > page.c)
add_library(docs_small_reader STATIC page.c)
# It is not in the compilation database, since lint runs before the file is made.
set_target_properties(docs_small_reader PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_executable(lite_agent agent.c)
set_target_properties(lite_agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
foreach(target docs_small_reader lite_agent)
  target_link_libraries(${target} PRIVATE poppack::lite)
  target_compile_options(${target} PRIVATE -std=c99 -Wall -Wextra -Wpedantic -Werror)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
poppack_add_test_program(poppack_lite_tests ${sources})
target_link_libraries(poppack_lite_tests PRIVATE poppack::lite docs_small_reader poppack::zstd
                      OpenSSL::Crypto)
target_compile_definitions(poppack_lite_tests PRIVATE
                           "POPPACK_FROZEN=\"${PROJECT_SOURCE_DIR}/tests/frozen\"")
gtest_discover_tests(poppack_lite_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

if(POPPACK_WITH_JSON)  # Like the other runs of the suite.
  set(adapter "'${POPPACK_PYTHON}' -B '${CMAKE_CURRENT_SOURCE_DIR}/adapter.py'")
  add_test(NAME Conformance.SmallReader
           COMMAND "${POPPACK_PYTHON}" -B -m popconform --profile minimal --with signatures
                   --reader "${adapter} '$<TARGET_FILE:lite_agent>'")
  add_test(NAME Lite.EdgeCases
           COMMAND "${POPPACK_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/edge_cases.py"
                   $<TARGET_FILE:lite_agent>)
  set_tests_properties(Conformance.SmallReader Lite.EdgeCases PROPERTIES
                       ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/conformance")
endif()

if(TARGET flash_program)
  add_test(NAME Examples.FlashProgram COMMAND flash_program)
  set_tests_properties(Examples.FlashProgram PROPERTIES
                       PASS_REGULAR_EXPRESSION "^This stands for portable code[.]\n$")
endif()
