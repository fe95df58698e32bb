# In the order in which they must be compiled.
set(sources support.F90 device.F90 kernel.F90 operators.F90 interactions.F90 tree.F90 levels.F90
            m2l.F90 stages.F90 fmm.F90 farfold.F90)
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)

include(interface.cmake)
set(c_interface ${CMAKE_CURRENT_BINARY_DIR}/c_interface.inc)
write_fortran_interface(${c_interface} ${PROJECT_SOURCE_DIR}/include/farfold/farfold.h
                        ${PROJECT_SOURCE_DIR}/include/farfold/mpi.h)

# Static, since it suits one compiler only, and so that libfarfold needs no Fortran runtime.
add_library(farfold_fortran STATIC ${sources})
add_library(farfold::fortran ALIAS farfold_fortran)
set_target_properties(farfold_fortran PROPERTIES EXPORT_NAME fortran
                                                 Fortran_MODULE_DIRECTORY ${modules})
target_include_directories(farfold_fortran PUBLIC $<BUILD_INTERFACE:${modules}>
                                           PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(farfold_fortran PUBLIC farfold)
target_compile_options(farfold_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-frecursive>)

if(FARFOLD_INSTALL)
  set(module_dir ${CMAKE_INSTALL_LIBDIR}/farfold/modules)
  install(TARGETS farfold_fortran EXPORT farfold-targets INCLUDES DESTINATION ${module_dir})
  install(DIRECTORY ${modules}/ DESTINATION ${module_dir})
  install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_DATADIR}/farfold/fortran
          FILES_MATCHING PATTERN *.F90 PATTERN *.inc)
  install(FILES ${c_interface} DESTINATION ${CMAKE_INSTALL_DATADIR}/farfold/fortran)
  configure_file(farfold-fortran.pc.in farfold-fortran.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/farfold-fortran.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
