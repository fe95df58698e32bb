target_sources(farfold PRIVATE compressed_engine.cpp device_basis.cpp device_matrices.cpp)
