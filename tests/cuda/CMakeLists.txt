# The real NVRTC, and a mock in the driver's place. The library opens the driver by its name, and so
# gets the one that the test program has already loaded.
add_library(mock_cuda_driver SHARED mock_driver.cpp)
poppack_configure(mock_cuda_driver)
set_target_properties(mock_cuda_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
poppack_add_test_program(poppack_cuda_tests ${sources})
target_link_libraries(poppack_cuda_tests PRIVATE poppack::code poppack::cuda mock_cuda_driver)
# NVRTC keeps memory until the process ends.
gtest_discover_tests(poppack_cuda_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

# The real driver. These tests skip without a GPU.
add_library(poppack_test_gpu STATIC gpu/gpu.cpp)
poppack_configure(poppack_test_gpu)
target_link_libraries(poppack_test_gpu PRIVATE poppack_support)
target_compile_definitions(poppack_test_gpu PRIVATE POPPACK_CUDA_KIT="${POPPACK_CUDA_KIT}")
target_compile_options(poppack_test_gpu PRIVATE -O0)
target_link_libraries(poppack_test_gpu PUBLIC poppack::cuda)

poppack_add_test_program(poppack_cuda_gpu_tests gpu/gpu_test.cpp)
target_link_libraries(poppack_cuda_gpu_tests PRIVATE poppack::code poppack_test_gpu)
# The driver needs the addresses that AddressSanitizer otherwise keeps unmapped.
gtest_discover_tests(poppack_cuda_gpu_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0:protect_shadow_gap=0)
