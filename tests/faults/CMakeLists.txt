# A program of its own, because it replaces system calls and operator new.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(poppack_fault_tests ${sources})
poppack_configure(poppack_fault_tests)
target_link_libraries(poppack_fault_tests PRIVATE poppack_test_support ${CMAKE_DL_LIBS})
target_compile_definitions(poppack_fault_tests PRIVATE
  $<$<BOOL:${POPPACK_WITH_CACHE}>:POPPACK_WITH_CACHE>
  $<$<BOOL:${POPPACK_WITH_JSON}>:POPPACK_WITH_JSON>)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  target_compile_definitions(poppack_fault_tests PRIVATE POPPACK_SANITIZED)
endif()
set_target_properties(poppack_fault_tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
gtest_discover_tests(poppack_fault_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     NO_PRETTY_VALUES)
