# What a program that links poppack::convert needs. Installed too, for find_package(poppack).

find_library(POPPACK_zip_LIBRARY zip)
if(POPPACK_zip_LIBRARY AND NOT TARGET poppack::zip)
  add_library(poppack::zip UNKNOWN IMPORTED)
  set_target_properties(poppack::zip PROPERTIES IMPORTED_LOCATION "${POPPACK_zip_LIBRARY}")
endif()
