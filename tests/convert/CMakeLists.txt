# The formats themselves are checked against their official packages, by the pytest files here.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(poppack_convert_tests ${sources})
poppack_configure(poppack_convert_tests)
target_link_libraries(poppack_convert_tests PRIVATE poppack_test_support poppack::convert)
set_target_properties(poppack_convert_tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
gtest_discover_tests(poppack_convert_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
