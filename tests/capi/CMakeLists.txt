file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
if(NOT POPPACK_WITH_CACHE)
  list(FILTER sources EXCLUDE REGEX "/caching_test\\.cpp$")
endif()
poppack_add_test_program(poppack_c_tests ${sources})
target_link_libraries(poppack_c_tests PRIVATE poppack::c poppack_sign)
gtest_discover_tests(poppack_c_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  add_test(NAME CApi.KeepsItsAbi COMMAND "${POPPACK_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/check_abi.py"
           "${CMAKE_CXX_COMPILER}" $<TARGET_FILE:poppack_c>)
endif()
if(TARGET c_program)
  add_test(NAME CApi.Example COMMAND c_program "${CMAKE_CURRENT_BINARY_DIR}/model.pop")
  set_tests_properties(CApi.Example PROPERTIES
    PASS_REGULAR_EXPRESSION "^program 1f2e: the code for sm_80, w\\[1\\]\\[1\\] = 4\n$")
endif()
