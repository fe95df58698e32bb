target_sources(farfold PRIVATE built_in.cpp evaluate.cpp traits.cpp)
