# What a program that links Poppack needs. Installed too, for find_package(poppack).

find_package(Threads REQUIRED)

find_library(POPPACK_zstd_LIBRARY zstd REQUIRED)
if(NOT TARGET poppack::zstd)
  add_library(poppack::zstd UNKNOWN IMPORTED)
  set_target_properties(poppack::zstd PROPERTIES IMPORTED_LOCATION "${POPPACK_zstd_LIBRARY}")
endif()
