target_sources(farfold PRIVATE boundary.cpp device.cpp fmm.cpp kernel.cpp m2l.cpp operators.cpp
                               options.cpp stages.cpp tree.cpp)
