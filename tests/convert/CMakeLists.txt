# The formats themselves are checked against their official packages, by the pytest files here.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
poppack_add_test_program(poppack_convert_tests ${sources})
target_link_libraries(poppack_convert_tests PRIVATE poppack::convert)
gtest_discover_tests(poppack_convert_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
