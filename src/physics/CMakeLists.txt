file(GLOB built_in CONFIGURE_DEPENDS built_in/*.cpp)
target_sources(farfold_formulas PRIVATE ${built_in}
  anisotropy.cpp evaluate.cpp symmetries.cpp traced.cpp traits.cpp)

# The formula compiler runs once here, so that the commonest kernels need no compiling later.
add_executable(farfold_precompile precompile.cpp)
target_link_libraries(farfold_precompile PRIVATE farfold_formulas)
set_target_properties(farfold_precompile PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
add_custom_command(OUTPUT precompiled.inc COMMAND farfold_precompile precompiled.inc
                   DEPENDS farfold_precompile)
add_custom_target(farfold_pairs DEPENDS precompiled.inc)

add_library(farfold_code OBJECT code_cpu.cpp $<$<BOOL:${FARFOLD_CUDA}>:code_cuda.cu>)
add_dependencies(farfold_code farfold_pairs)
target_include_directories(farfold_code PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(farfold_code PRIVATE farfold_formulas)
target_sources(farfold_core PRIVATE $<TARGET_OBJECTS:farfold_code>)
