#include "physics/evaluate.hpp"

#include <cmath>
#include <exception>
#include <utility>

#include "core/fail.hpp"

namespace farfold::detail {

Kernel with_direct(Kernel kernel, std::shared_ptr<const Direct> direct) {
  KernelAccess::direct(kernel) = std::move(direct);
  return kernel;
}

void KernelAccess::evaluate(const Kernel& kernel, const double* x, const double* y, const double* z,
                            std::size_t count, double* values) {
  const std::string& name = kernel.traits().name;
  try {
    kernel.evaluate_(x, y, z, count, values);
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail(ErrorCode::invalid_argument, "kernel '", name, "' threw: ", error.what());
  } catch (...) {
    fail(ErrorCode::invalid_argument, "kernel '", name, "' threw an exception of unknown type");
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (!std::isfinite(values[i])) {
      fail(ErrorCode::not_finite, "kernel '", name, "' returned ", values[i], " at r = (", x[i],
           ", ", y[i], ", ", z[i], ")");
    }
  }
}

}  // namespace farfold::detail
