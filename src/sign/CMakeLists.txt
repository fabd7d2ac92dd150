if(NOT POPPACK_WITH_SIGN)
  poppack_add_library(poppack_sign without_sign absent.cpp)
  target_link_libraries(poppack_sign PUBLIC poppack)
  return()
endif()

find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/absent\\.cpp$")
poppack_add_library(poppack_sign sign ${sources})
target_link_libraries(poppack_sign PUBLIC poppack
                      PRIVATE OpenSSL::Crypto)
# So that POPPACK_TRUSTED_KEYS works in a program that links this library and names nothing of it.
target_link_options(poppack_sign INTERFACE LINKER:--undefined=poppackOfferKeyLoader)
