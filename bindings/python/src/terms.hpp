// What the package tells the extension about a plan, so that a `Loan` needs no Python code.

#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "lock.hpp"

namespace farfold::python {

/// A plan is made without the GIL, so its terms begin as nulls. They change only under the lock.
struct Terms {
  std::shared_ptr<Lock> lock;
  nb::object dtype;
  int place = -1;  ///< of the arrays: the plan's device, or -1 for the host
  nb::object spares;
  nb::object library_of;
  nb::object stream_handle;
  nb::object shapes;  ///< a tuple of tuples of ints. Without any, each call is declined
};

}  // namespace farfold::python
