# What a program that links poppack::remote needs. Installed too, for find_package(poppack).

find_library(POPPACK_hiredis_LIBRARY hiredis)
if(POPPACK_hiredis_LIBRARY AND NOT TARGET poppack::hiredis)
  add_library(poppack::hiredis UNKNOWN IMPORTED)
  set_target_properties(poppack::hiredis PROPERTIES IMPORTED_LOCATION "${POPPACK_hiredis_LIBRARY}")
endif()
