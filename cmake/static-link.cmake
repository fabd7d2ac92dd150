# What the static libraries need of a program's link, and how they keep the program small.

# The linker is to drop what a program never calls, such as the compressor in one that only reads.
if(APPLE)
  set(POPPACK_TRIM_FLAG -dead_strip)
else()
  set(POPPACK_TRIM_FLAG --gc-sections)
endif()

function(poppack_let_linker_trim target)
  # Apple's linker needs no help, and Windows's object files hold too few sections.
  if(NOT APPLE AND NOT WIN32)
    target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
  endif()
endfunction()

# The libraries that a C++ compiler links by itself, and a C compiler does not.
set(POPPACK_CXX_RUNTIME ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER POPPACK_CXX_RUNTIME INCLUDE REGEX "^((std)?c\\+\\+(abi)?|m)$")
list(REMOVE_DUPLICATES POPPACK_CXX_RUNTIME)
