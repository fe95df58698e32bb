#pragma once

#include <string>

#include "fmm/arrays.hpp"

namespace farfold::bench {

/// Refuses a path that cannot be written, and leaves what is there as it is.
void require_writable(const std::string& path);

/// Writes an NPY file with a row a target.
template <class Real>
void write_npy(const std::string& path, Machine& machine, const Fields<Real>& fields);

}  // namespace farfold::bench
