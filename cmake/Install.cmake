# Installs the tool with all that it needs but the C library and the CUDA
# toolkit, so that the tree works wherever it is moved or unpacked.

if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()

set(private_dir lib/cuda-interruptify)
# An RPATH, unlike a RUNPATH, also serves the libraries' own dependencies, and
# comes before an LD_LIBRARY_PATH that some other LLVM may be on. The folder is
# called lib because LLVM's libraries look in $ORIGIN/../lib.
set_target_properties(cuda-interruptify PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${private_dir}/lib")
set_target_properties(host-pass PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
foreach(tool cuda-interruptify host-pass)
  target_link_options(${tool} PRIVATE LINKER:--disable-new-dtags)
endforeach()

install(TARGETS cuda-interruptify RUNTIME_DEPENDENCY_SET libraries
        RUNTIME DESTINATION bin)
install(FILES "${CMAKE_BINARY_DIR}/bin/cuda-interruptify-nvcc" DESTINATION bin)
install(TARGETS host-pass RUNTIME DESTINATION ${private_dir}/gcc)
install(PROGRAMS "${CMAKE_BINARY_DIR}/${private_dir}/gcc/cc1"
                 "${CMAKE_BINARY_DIR}/${private_dir}/gcc/cc1plus"
        DESTINATION ${private_dir}/gcc)
install(RUNTIME_DEPENDENCY_SET libraries
  PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\\.so"
  DIRECTORIES "${LLVM_LIBRARY_DIR}"
  LIBRARY DESTINATION ${private_dir}/lib)
file(REAL_PATH "${CUINT_CLANG_RESOURCE_DIR}/include" clang_headers)
install(DIRECTORY "${clang_headers}/" DESTINATION ${private_dir}/clang/include)
install(FILES README.md DESTINATION share/doc/cuda-interruptify)
install(DIRECTORY docs DESTINATION share/doc/cuda-interruptify)
# utils/tarball.sh puts those of the bundled libraries there.
install(DIRECTORY "${CMAKE_BINARY_DIR}/licences" DESTINATION share/doc/cuda-interruptify
        OPTIONAL)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_VERSION ${CUINT_VERSION})
set(CPACK_SYSTEM_NAME "linux-${CMAKE_SYSTEM_PROCESSOR}")
include(CPack)
