# Installs the headers, the shared library, and the files by which CMake and pkg-config find them.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/farfold kernels/include/farfold TYPE INCLUDE)
install(TARGETS farfold EXPORT farfold-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE TYPE DOC)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/farfold)
install(EXPORT farfold-targets NAMESPACE farfold:: DESTINATION ${package_dir})
configure_file(cmake/farfold-config.cmake.in farfold-config.cmake @ONLY)
write_basic_package_version_file(farfold-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/farfold-config.cmake
              ${PROJECT_BINARY_DIR}/farfold-config-version.cmake cmake/CudaStandard.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/farfold.pc.in farfold.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/farfold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
