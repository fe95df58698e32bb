target_sources(farfold_core PRIVATE gaussians.cpp images.cpp split.cpp sums.cpp table.cpp)
