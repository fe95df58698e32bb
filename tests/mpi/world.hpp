#pragma once

#include "farfold/mpi.hpp"

namespace farfold::test {

int world_rank();
int world_size();

}  // namespace farfold::test
