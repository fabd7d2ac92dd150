# Finds the libraries that a program which links Poppack needs. Installed too, for
# find_package(poppack).

# Sets OUT to what a linker should be given for FILE, which is the library NAME. A shared library of
# the system goes by its name, so that a program that is linked with -static gets the archive.
function(poppack_link_item out name file)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file FILENAME file_name)
  set(system_folders ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
  list(FIND system_folders "${folder}" place)
  if(file_name STREQUAL "lib${name}.so" AND NOT place EQUAL -1)
    set(${out} "-l${name}" PARENT_SCOPE)
  else()
    set(${out} "${file}" PARENT_SCOPE)
  endif()
endfunction()

# poppack_import_library(NAME [REQUIRED]): the target poppack::NAME, if the library is found.
function(poppack_import_library name)
  find_library(POPPACK_${name}_LIBRARY ${name} ${ARGN})
  if(POPPACK_${name}_LIBRARY AND NOT TARGET poppack::${name})
    poppack_link_item(item ${name} "${POPPACK_${name}_LIBRARY}")
    add_library(poppack::${name} INTERFACE IMPORTED)
    target_link_libraries(poppack::${name} INTERFACE "${item}")
  endif()
endfunction()

# poppack_import_crypto(QUIET|REQUIRED): the same for poppack::crypto, which is the OpenSSL that the
# rest of the project would find.
function(poppack_import_crypto how)
  find_package(OpenSSL 3 ${how} COMPONENTS Crypto)
  if(NOT TARGET OpenSSL::Crypto OR TARGET poppack::crypto)
    return()
  endif()
  poppack_link_item(item crypto "${OPENSSL_CRYPTO_LIBRARY}")
  if(NOT item STREQUAL "-lcrypto")
    set(item OpenSSL::Crypto)
  endif()
  add_library(poppack::crypto INTERFACE IMPORTED)
  target_include_directories(poppack::crypto INTERFACE ${OPENSSL_INCLUDE_DIR})
  target_link_libraries(poppack::crypto INTERFACE ${item})
endfunction()
