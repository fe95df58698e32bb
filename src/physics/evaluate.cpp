#include "physics/evaluate.hpp"

#include <cmath>
#include <exception>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"

namespace farfold::detail {

const KernelShape& KernelAccess::shape(const Kernel& kernel) {
  static const KernelShape scalar;
  return kernel.shape_ ? *kernel.shape_ : scalar;
}

Kernel KernelAccess::make(const KernelShape& shape, KernelTraits traits, Evaluate function) {
  Kernel kernel([](double, double, double) { return 0.0; }, std::move(traits));
  kernel.evaluate_ = std::move(function);
  kernel.shape_ = std::make_shared<const KernelShape>(shape);
  return kernel;
}

void KernelAccess::evaluate(const Kernel& kernel, const double* x, const double* y, const double* z,
                            std::size_t count, double* values) {
  const std::string& name = kernel.traits().name;
  try {
    kernel.evaluate_(x, y, z, count, values);
  } catch (const Error&) {
    throw;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail(ErrorCode::invalid_argument, "kernel '", name, "' threw: ", error.what());
  } catch (...) {
    fail(ErrorCode::invalid_argument, "kernel '", name, "' threw an exception of unknown type");
  }
  const std::size_t size = count * shape(kernel).entries();
  double zero = 0;  // unless a value is not finite
#pragma omp simd reduction(+ : zero)
  for (std::size_t i = 0; i < size; ++i) zero += 0 * values[i];
  if (zero == 0) return;
  for (std::size_t i = 0; i < size; ++i) {
    if (!std::isfinite(values[i])) {
      fail(ErrorCode::not_finite, "kernel '", name, "' returned ", values[i], " at r = (",
           x[i % count], ", ", y[i % count], ", ", z[i % count], ")");
    }
  }
}

}  // namespace farfold::detail

namespace farfold {

int Kernel::source_components() const noexcept {
  return detail::KernelAccess::shape(*this).sources / (is_complex() ? 2 : 1);
}

int Kernel::target_components() const noexcept {
  return detail::KernelAccess::shape(*this).targets / (is_complex() ? 2 : 1);
}

bool Kernel::is_complex() const noexcept { return detail::KernelAccess::shape(*this).is_complex; }

std::vector<double> Kernel::values(double x, double y, double z) const {
  const detail::KernelShape& shape = detail::KernelAccess::shape(*this);
  std::vector<double> entries(shape.entries());
  evaluate_(&x, &y, &z, 1, entries.data());
  if (!is_complex()) return entries;
  std::vector<double> parts;
  for (int t = 0; t < shape.targets; t += 2) {
    for (int e = t * shape.sources; e < (t + 1) * shape.sources; e += 2) {
      parts.insert(parts.end(), {entries[e], entries[e + shape.sources]});
    }
  }
  return parts;
}

double Kernel::operator()(double x, double y, double z) const {
  if (detail::KernelAccess::shape(*this).entries() != 1) {
    detail::fail(ErrorCode::unsupported, "kernel '", traits_.name,
                 "' is not a real scalar: call values");
  }
  double value = 0;
  evaluate_(&x, &y, &z, 1, &value);
  return value;
}

}  // namespace farfold
