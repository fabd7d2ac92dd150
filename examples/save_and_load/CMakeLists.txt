cmake_minimum_required(VERSION 3.21)
project(save_and_load LANGUAGES CXX)

if(POPPACK_GIT_URL)
  # Either build Poppack along with this project ...
  include(FetchContent)
  set(POPPACK_GIT_TAG main CACHE STRING "The branch, tag or commit to build")
  FetchContent_Declare(poppack GIT_REPOSITORY "${POPPACK_GIT_URL}" GIT_TAG "${POPPACK_GIT_TAG}")
  FetchContent_MakeAvailable(poppack)
elseif(NOT TARGET poppack::poppack)
  # ... or use one that is installed.
  find_package(poppack REQUIRED)
endif()

add_executable(save_and_load main.cpp)
target_link_libraries(save_and_load PRIVATE poppack::poppack)
