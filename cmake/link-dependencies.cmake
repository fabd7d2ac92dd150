# What a program that links Poppack needs. Installed too, for find_package(poppack).

find_package(Threads REQUIRED)

foreach(_poppack_name zstd xxhash)
  find_library(POPPACK_${_poppack_name}_LIBRARY ${_poppack_name} REQUIRED)
  if(NOT TARGET poppack::${_poppack_name})
    add_library(poppack::${_poppack_name} UNKNOWN IMPORTED)
    set_target_properties(poppack::${_poppack_name} PROPERTIES
      IMPORTED_LOCATION "${POPPACK_${_poppack_name}_LIBRARY}")
  endif()
endforeach()
unset(_poppack_name)
