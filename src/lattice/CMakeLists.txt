target_sources(farfold_core PRIVATE gaussians.cpp images.cpp lattice.cpp split.cpp sums.cpp table.cpp)
