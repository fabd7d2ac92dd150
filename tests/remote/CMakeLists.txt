file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(poppack_remote_tests ${sources} ../cache/fixture.cpp)
poppack_configure(poppack_remote_tests)
target_include_directories(poppack_remote_tests PRIVATE "${PROJECT_SOURCE_DIR}/src")  # For what is inline.
target_link_libraries(poppack_remote_tests PRIVATE poppack_test_support poppack::remote poppack::sign)
set_target_properties(poppack_remote_tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
# One test, so that the servers start once.
add_test(NAME Remote COMMAND ${POPPACK_WITH_SERVERS} $<TARGET_FILE:poppack_remote_tests>)
