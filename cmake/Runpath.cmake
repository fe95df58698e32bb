# Installed programs and libraries find each other from their own place, so that the tree can move.
# They find cuBLAS and Highway where the build did. A given CMAKE_INSTALL_RPATH replaces all this.
if(NOT DEFINED CMAKE_INSTALL_RPATH)
  file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/${lib_from_bin} ${farfold_cuda_libraries})
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()
