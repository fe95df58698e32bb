# An object library, so that these kernels alone can have other architectures.
add_library(farfold_cuda_kernels OBJECT basis.cu folded.cu listed.cu stages.cu streamed.cu)
target_include_directories(farfold_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR}/include ../include)
target_link_libraries(farfold_cuda_kernels PRIVATE farfold_internals)
target_sources(farfold_core PRIVATE $<TARGET_OBJECTS:farfold_cuda_kernels>)

# sm_90a runs on the same cards as sm_90, and adds the instructions of the streamed product.
set(architectures ${CMAKE_CUDA_ARCHITECTURES})
list(TRANSFORM architectures REPLACE "^90(-real)?$" "90a-real")
set_target_properties(farfold_cuda_kernels PROPERTIES CUDA_ARCHITECTURES "${architectures}")
