# An object library, so that these kernels alone can have other architectures.
add_library(farfold_cuda_kernels OBJECT basis.cu folded.cu listed.cu stages.cu streamed.cu)
target_include_directories(farfold_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR}/include ../include)
target_link_libraries(farfold_cuda_kernels PRIVATE farfold_internals)
target_sources(farfold_core PRIVATE $<TARGET_OBJECTS:farfold_cuda_kernels>)

farfold_add_wgmma(architectures "${CMAKE_CUDA_ARCHITECTURES}")
set_target_properties(farfold_cuda_kernels PROPERTIES CUDA_ARCHITECTURES "${architectures}")
