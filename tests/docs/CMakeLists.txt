# The code in the README and in docs/ is built and run as tests.
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/*.md" "${PROJECT_SOURCE_DIR}/README.md")
if(NOT (POPPACK_WITH_OPENCL AND POPPACK_BUILD_EXAMPLES))
  list(FILTER pages EXCLUDE REGEX "/opencl\\.md$")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

foreach(page ${pages})
  get_filename_component(name "${page}" NAME_WE)
  file(STRINGS "${page}" fences REGEX "^```(cpp|sh)$")
  set(program)
  if("```cpp" IN_LIST fences)
    add_custom_command(OUTPUT ${name}.cpp DEPENDS "${page}" extract.sh VERBATIM
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/extract.sh" cpp "${page}" > ${name}.cpp)
    add_executable(docs_${name} ${name}.cpp)
    poppack_configure(docs_${name})
    target_link_libraries(docs_${name} PRIVATE poppack::json poppack::cache poppack::convert
                          $<TARGET_NAME_IF_EXISTS:poppack_opencl>)
    target_compile_options(docs_${name} PRIVATE -O0 -UNDEBUG)
    set_target_properties(docs_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    set(program $<TARGET_FILE:docs_${name}>)
  endif()
  if(fences)
    add_test(NAME Docs.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.sh"
             $<TARGET_FILE_DIR:popinspect_tool> "${page}" ${program})
    set_tests_properties(Docs.${name} PROPERTIES ENVIRONMENT "${POPPACK_LEAK_OPTIONS}")
  endif()
endforeach()
