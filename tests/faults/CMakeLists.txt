# A program of its own, because it replaces system calls and operator new.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
poppack_add_test_program(poppack_fault_tests ${sources})
target_link_libraries(poppack_fault_tests PRIVATE ${CMAKE_DL_LIBS}
                      $<TARGET_NAME_IF_EXISTS:poppack_convert> $<TARGET_NAME_IF_EXISTS:poppack_sign>)
target_compile_definitions(poppack_fault_tests PRIVATE
  $<$<BOOL:${POPPACK_WITH_CACHE}>:POPPACK_WITH_CACHE>
  $<$<BOOL:${POPPACK_WITH_CONVERT}>:POPPACK_WITH_CONVERT>
  $<$<BOOL:${POPPACK_WITH_JSON}>:POPPACK_WITH_JSON>
  $<$<BOOL:${POPPACK_WITH_SIGN}>:POPPACK_WITH_SIGN>)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  target_compile_definitions(poppack_fault_tests PRIVATE POPPACK_SANITIZED)
  # The replacements pass calls on to the next library, which must be the sanitizer's.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-runtime-dir
                    OUTPUT_VARIABLE runtime_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
    target_link_options(poppack_fault_tests PRIVATE -shared-libsan "LINKER:-rpath,${runtime_dir}")
  endif()
endif()
gtest_discover_tests(poppack_fault_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     NO_PRETTY_VALUES)
if(POPPACK_WITH_REMOTE AND POPPACK_WITH_CACHE)
  target_compile_definitions(poppack_fault_tests PRIVATE POPPACK_WITH_REMOTE)
  target_link_libraries(poppack_fault_tests PRIVATE poppack::remote)
  # One test, so that the servers start once.
  add_test(NAME Faults/Sweep.Remote
           COMMAND ${POPPACK_WITH_SERVERS} $<TARGET_FILE:poppack_fault_tests> --gtest_filter=*/Remote*)
  set_tests_properties(Faults/Sweep.Remote PROPERTIES FAIL_REGULAR_EXPRESSION "Running 0 tests")
endif()
