find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# A program that speaks the suite's protocol, with the reading and the writing of `folder`.
function(poppack_add_adapter target folder)
  add_executable(${target} adapter/main.cpp ${folder}/reading.cpp ${folder}/writing.cpp)
  poppack_configure(${target})
  target_compile_options(${target} PRIVATE -O0)
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE ${ARGN} poppack::json fmt::fmt-header-only OpenSSL::Crypto)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

set(parts --with devices --with deltas --with cross)
if(POPPACK_WITH_SIGN)
  list(APPEND parts --with signatures)
endif()

function(poppack_add_conformance_test name)
  add_test(NAME Conformance.${name}
           COMMAND "${POPPACK_PYTHON}" -B -m popconform ${parts} ${ARGN})
  set_tests_properties(Conformance.${name} PROPERTIES
    ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/second_reader")
endfunction()

list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
poppack_add_adapter(conformance_adapter adapter $<TARGET_NAME_IF_EXISTS:poppack_sign>)
target_compile_definitions(conformance_adapter PRIVATE $<$<BOOL:${POPPACK_WITH_SIGN}>:POPPACK_WITH_SIGN>)
set(library "${emulator} '$<TARGET_FILE:conformance_adapter>'")
poppack_add_conformance_test(Library --reader "${library}")
poppack_add_conformance_test(SecondReaderAndLibrarysWriter --with state
                             --reader "'${POPPACK_PYTHON}' -B -m popread serve" --writer "${library}")

if(POPPACK_WITH_C)
  poppack_add_adapter(conformance_c_adapter c_adapter poppack::c)
  set(c_api "${emulator} '$<TARGET_FILE:conformance_c_adapter>'")
  poppack_add_conformance_test(CApi --reader "${c_api}" --writer "${c_api}")
endif()
