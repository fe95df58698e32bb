# farfold::mpi, where there is an MPI, unless FARFOLD_MPI says otherwise. It is a library of its own,
# so that libfarfold needs no MPI.
if(farfold_alone AND NOT DEFINED FARFOLD_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 QUIET COMPONENTS CXX)
  set(farfold_found_mpi ${MPI_CXX_FOUND})
endif()
option(FARFOLD_MPI "Build farfold::mpi" ${farfold_found_mpi})
if(NOT FARFOLD_MPI)
  return()
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 REQUIRED COMPONENTS CXX)

# Apart, so that tests can link them with farfold_core.
add_library(farfold_mpi_objects OBJECT src/mpi/mpi_ranks.cpp)
target_include_directories(farfold_mpi_objects PRIVATE include src)
target_link_libraries(farfold_mpi_objects PUBLIC MPI::MPI_CXX ${CMAKE_DL_LIBS})

add_library(farfold_mpi SHARED bindings/c/mpi.cpp)
add_library(farfold::mpi ALIAS farfold_mpi)
target_link_libraries(farfold_mpi PUBLIC farfold PRIVATE farfold_mpi_objects)
# Once installed, the package links the MPI of whichever languages its user has.
target_link_libraries(farfold_mpi INTERFACE $<BUILD_INTERFACE:MPI::MPI_CXX>)
set_target_properties(farfold_mpi PROPERTIES EXPORT_NAME mpi)
farfold_publish(farfold_mpi ${farfold_exports})

# That library is static, so only programs that use this module need farfold::mpi.
if(FARFOLD_FORTRAN)
  target_sources(farfold_fortran PRIVATE bindings/fortran/distributed.F90)
endif()

if(FARFOLD_INSTALL)
  install(TARGETS farfold_mpi EXPORT farfold-mpi-targets)
  install(EXPORT farfold-mpi-targets NAMESPACE farfold::
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/farfold)
  configure_file(cmake/farfold-mpi.pc.in farfold-mpi.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/farfold-mpi.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
