#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::helmholtz(std::complex<double> k) {
  if (!std::isfinite(k.real())) {
    detail::fail(ErrorCode::invalid_argument, "k is ", k, ", but must be finite");
  }
  detail::require_not_negative("the imaginary part of k", k.imag());
  const Formula wavenumber = k.imag() == 0 ? Formula::parameter(k.real()) : Formula::parameter(k);
  const Formula r = detail::distance();
  return detail::built_in("helmholtz", exp(std::complex(0.0, 1.0) * wavenumber * r) / r,
                          {.wavenumber = k});
}

}  // namespace farfold
