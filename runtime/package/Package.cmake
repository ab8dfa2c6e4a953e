# What other builds need to use the runtime: a CMake package and a pkg-config
# file. Both hold only relative paths, and work in the build tree too.

set(calls "")
foreach(table ${CUINT_CALL_TABLES})
  file(STRINGS "${table}" rows REGEX "^CUINT_")
  list(APPEND calls ${rows})
endforeach()
list(TRANSFORM calls REPLACE "^CUINT_KEEP\\((.*)\\)$" "--undefined=\\1")
list(TRANSFORM calls REPLACE "^CUINT_STREAM_CALL\\((.*), (.*)\\)$"
     "--wrap=\\1,--wrap=\\1\\2")
list(TRANSFORM calls REPLACE "^CUINT_.*\\(([^,]*).*\\)$" "--wrap=\\1")
list(JOIN calls "," CUINT_LINKER_FLAGS)

set(package_dir lib/cmake/CudaInterruptify)
configure_file(package/CudaInterruptifyConfig.cmake.in
  "${CMAKE_BINARY_DIR}/${package_dir}/CudaInterruptifyConfig.cmake" @ONLY)
configure_file(package/ProtectProject.cmake "${CMAKE_BINARY_DIR}/${package_dir}/"
               COPYONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(
  "${CMAKE_BINARY_DIR}/${package_dir}/CudaInterruptifyConfigVersion.cmake"
  VERSION ${CUINT_VERSION} COMPATIBILITY AnyNewerVersion)

configure_file(package/cuint.pc.in "${CMAKE_BINARY_DIR}/lib/pkgconfig/cuint.pc"
               @ONLY)

install(TARGETS cuint ARCHIVE DESTINATION lib)
install(DIRECTORY include/cuint DESTINATION include)
install(DIRECTORY "${CMAKE_BINARY_DIR}/lib/cmake" "${CMAKE_BINARY_DIR}/lib/pkgconfig"
        DESTINATION lib)
install(FILES ../LICENSE DESTINATION share/doc/cuda-interruptify)
