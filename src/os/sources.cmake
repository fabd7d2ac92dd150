# Sets os_sources and os_libraries for this system. The headers that other layers include, and
# the code that every system shares, are in the folders that are not named for a system.
set(folders_for_linux unix linux)
set(folders_for_posix unix posix not_linux)
set(folders_for_windows windows not_linux)
set(patterns machine process files programs ${folders_for_${POPPACK_SYSTEM}})
list(TRANSFORM patterns REPLACE ".+" "${CMAKE_CURRENT_LIST_DIR}/\\0/*.cpp")
file(GLOB os_sources CONFIGURE_DEPENDS ${patterns})

set(os_libraries ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Windows>:bcrypt>)

# These need the dynamic loader, which a static program that only reads and writes must not get.
set_source_files_properties(os/unix/home_directory.cpp os/linux/shared_library.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
