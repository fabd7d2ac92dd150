include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/poppack")
get_property(installed_targets GLOBAL PROPERTY POPPACK_INSTALLED_TARGETS)
get_target_property(POPPACK_LIBRARY_TYPE poppack TYPE)

# A parent project can export its own targets that link ours only if ours are exported too. So the
# rules exist even where nothing is to be installed.
set(when)
if(NOT POPPACK_INSTALL)
  set(when EXCLUDE_FROM_ALL COMPONENT poppack-unused)
endif()
install(TARGETS ${installed_targets} EXPORT poppack-targets ${when})
install(EXPORT poppack-targets NAMESPACE poppack:: DESTINATION "${package_dir}" ${when})
if(NOT PROJECT_IS_TOP_LEVEL)
  export(EXPORT poppack-targets NAMESPACE poppack:: FILE poppack-targets.cmake)
endif()
if(NOT POPPACK_INSTALL)
  return()
endif()

install(DIRECTORY include/poppack TYPE INCLUDE)
install(DIRECTORY schema spec DESTINATION "${CMAKE_INSTALL_DATADIR}/poppack")

configure_file(cmake/poppack-config.cmake.in poppack-config.cmake @ONLY)
# Programs keep working in every later release.
write_basic_package_version_file(poppack-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/poppack-config.cmake"
              "${PROJECT_BINARY_DIR}/poppack-config-version.cmake"
              cmake/import-library.cmake
        DESTINATION "${package_dir}")

# Paths are relative to the .pc file, so the installation can be moved.
file(RELATIVE_PATH POPPACK_PC_TO_INCLUDE
     "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
if(POPPACK_LIBRARY_TYPE STREQUAL "STATIC_LIBRARY")
  set(POPPACK_PC_REQUIRES "Requires")
  set(POPPACK_PC_TRIM " -Wl,${POPPACK_TRIM_FLAG}")
  list(TRANSFORM POPPACK_CXX_RUNTIME PREPEND -l OUTPUT_VARIABLE runtime)
  list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE loader)
  string(JOIN " " POPPACK_PC_PRIVATE ${runtime} ${loader})
  # Not as Requires.private, which users of the shared library would then need installed too.
  set(POPPACK_PC_C_PRIVATE
      "-lpoppack_json -lpoppack -lzstd -pthread${POPPACK_PC_TRIM} ${POPPACK_PC_PRIVATE}")
else()
  set(POPPACK_PC_REQUIRES "Requires.private")
endif()
configure_file(cmake/poppack.pc.in poppack.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/poppack.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

# poppack_install_pc(PART REQUIRES): poppack-PART.pc, if poppack::PART is built.
function(poppack_install_pc part part_requires)
  if(part STREQUAL "sign" AND POPPACK_WITH_SIGN)
    set(part_link_flags "-Wl,${POPPACK_LINK_SYMBOL}poppackOfferKeyLoader ")
  elseif(part STREQUAL "remote" AND POPPACK_WITH_REMOTE)
    set(part_link_flags "-Wl,--undefined=poppackOfferUrlOpener ")
  endif()
  if(TARGET poppack_${part})
    configure_file(cmake/poppack-part.pc.in poppack-${part}.pc @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/poppack-${part}.pc"
            DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
  endif()
endfunction()
if(TARGET poppack_c)
  configure_file(cmake/poppack-c.pc.in poppack-c.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/poppack-c.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endif()
poppack_install_pc(json "poppack")
set(sign_requires "poppack")
set(remote_requires "poppack")
if(POPPACK_WITH_SIGN)
  string(APPEND sign_requires " libcrypto")
endif()
if(POPPACK_WITH_REMOTE)
  string(APPEND remote_requires " hiredis libcrypto")
endif()
poppack_install_pc(sign "${sign_requires}")
poppack_install_pc(remote "${remote_requires}")
poppack_install_pc(cache "poppack-remote poppack-sign libcrypto")
poppack_install_pc(convert "poppack libzip")
poppack_install_pc(code "poppack liblz4")
poppack_install_pc(cuda "poppack-cache")
poppack_install_pc(opencl "poppack-cache OpenCL")
