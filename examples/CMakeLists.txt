# Each folder is also a project of its own, to copy from.
foreach(example save_and_load tiny_framework)
  add_subdirectory(${example})
  poppack_configure(${example})
endforeach()

if(POPPACK_WITH_OPENCL)
  add_subdirectory(opencl_programs)
endif()
if(POPPACK_WITH_CUDA)
  add_subdirectory(nvrtc_compile)
endif()
if(POPPACK_WITH_C)
  add_subdirectory(c_program)
  # The C++ flags may name a sanitizer, whose run-time library the program must then link.
  set_target_properties(c_program PROPERTIES LINKER_LANGUAGE CXX)
endif()
