# Read by ctest once it has found the tests. This one measures the free memory of the whole card,
# which tests in other processes would change.
set_tests_properties(On/EnduranceSweep.CyclesOfNewPointsKeepMemoryFlat/cuda PROPERTIES RUN_SERIAL ON)
