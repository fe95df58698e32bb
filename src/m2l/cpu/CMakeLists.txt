target_sources(farfold PRIVATE compressed_engine.cpp)
