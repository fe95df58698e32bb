# FMM3D's equations, for the Python module and for farfold::fmm3d. That has FMM3D's entry points,
# and is a library of its own, so that a program can link both libfarfold and FMM3D.
add_library(farfold_fmm3d_equations OBJECT EXCLUDE_FROM_ALL equations.cpp sites.cpp sums.cpp)
target_include_directories(farfold_fmm3d_equations PUBLIC . ${PROJECT_SOURCE_DIR}/include
                                                          ${PROJECT_SOURCE_DIR}/kernels/include)
if(SKBUILD OR NOT FARFOLD_FMM3D)
  return()
endif()

add_library(farfold_fmm3d SHARED entry_points.cpp fmmlib3d.cpp routine.cpp)
add_library(farfold::fmm3d ALIAS farfold_fmm3d)
target_link_libraries(farfold_fmm3d PUBLIC farfold PRIVATE farfold_fmm3d_equations)
set_target_properties(farfold_fmm3d PROPERTIES EXPORT_NAME fmm3d)
farfold_publish(farfold_fmm3d ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(FARFOLD_INSTALL)
  install(TARGETS farfold_fmm3d EXPORT farfold-targets)
  configure_file(farfold-fmm3d.pc.in farfold-fmm3d.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/farfold-fmm3d.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
