#pragma once

// Kernels given as formulas at run time. They serve every device with no compiler to run.

#include <complex>
#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

#include "farfold/kernel.hpp"

namespace farfold {
namespace detail {

struct FormulaNode;
struct FormulaAccess;

enum class Op : std::uint8_t {
  constant,
  parameter,
  variable,
  add,
  subtract,
  multiply,
  divide,
  min,
  max,
  where_positive,
  power,
  /// The first operand, whose derivative by r^2 is known to be the second.
  with_slope,
  negate,
  sqrt,
  rsqrt,
  abs,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tanh,
  atan,
  erf,
  erfc,
};

}  // namespace detail

/// A real or complex expression in a kernel's arguments. Arithmetic on formulas records itself.
/// Call the functions unqualified.
///
/// @throws Error `invalid_argument` from an operation nested deeper than `max_depth`, and
///   `unsupported` for a complex operand of min, max, atan, erf or erfc, or a complex test.
class Formula {
  using Op = detail::Op;

 public:
  static constexpr int max_depth = 500;
  /// The real operations that an entry of a kernel may take.
  static constexpr int max_size = 1000;

  Formula(double constant = 0);
  Formula(std::complex<double> constant);
  /// There is no move, so a formula is never empty.
  Formula(const Formula&) = default;
  Formula& operator=(const Formula&) = default;
  ~Formula() = default;

  /// A constant for which no code is specialised: kernels that differ only in the values of their
  /// parameters share what was compiled for them.
  /// @throws Error `invalid_argument` unless it is finite.
  static Formula parameter(double value);
  static Formula parameter(std::complex<double> value);

  /// Whether a complex number went into it, whatever its value.
  [[nodiscard]] bool is_complex() const noexcept { return imaginary_ != nullptr; }
  [[nodiscard]] Formula real() const;
  [[nodiscard]] Formula imag() const;

  Formula operator+() const { return *this; }
  Formula operator-() const { return with(Op::negate); }
  Formula& operator+=(const Formula& b) { return *this = *this + b; }
  Formula& operator-=(const Formula& b) { return *this = *this - b; }
  Formula& operator*=(const Formula& b) { return *this = *this * b; }
  Formula& operator/=(const Formula& b) { return *this = *this / b; }

  friend Formula operator+(const Formula& a, const Formula& b) { return a.with(Op::add, &b); }
  friend Formula operator-(const Formula& a, const Formula& b) { return a.with(Op::subtract, &b); }
  friend Formula operator*(const Formula& a, const Formula& b) { return a.with(Op::multiply, &b); }
  friend Formula operator/(const Formula& a, const Formula& b) { return a.with(Op::divide, &b); }
  friend Formula min(const Formula& a, const Formula& b) { return a.with(Op::min, &b); }
  friend Formula max(const Formula& a, const Formula& b) { return a.with(Op::max, &b); }

  /// `value` where `test` is positive, and else 0, even for a `value` that is not finite.
  friend Formula where_positive(const Formula& test, const Formula& value) {
    return test.with(Op::where_positive, &value);
  }
  friend Formula pow(const Formula& x, const Formula& power) { return x.with(Op::power, &power); }

  friend Formula conj(const Formula& x) { return x.is_complex() ? of(x.real(), -x.imag()) : x; }
  friend Formula sqrt(const Formula& x) { return x.with(Op::sqrt); }
  friend Formula rsqrt(const Formula& x) { return x.with(Op::rsqrt); }
  friend Formula abs(const Formula& x) { return x.with(Op::abs); }
  friend Formula exp(const Formula& x) { return x.with(Op::exp); }
  friend Formula expm1(const Formula& x) { return x.with(Op::expm1); }
  friend Formula log(const Formula& x) { return x.with(Op::log); }
  friend Formula log1p(const Formula& x) { return x.with(Op::log1p); }
  friend Formula sin(const Formula& x) { return x.with(Op::sin); }
  friend Formula cos(const Formula& x) { return x.with(Op::cos); }
  friend Formula tanh(const Formula& x) { return x.with(Op::tanh); }
  friend Formula atan(const Formula& x) { return x.with(Op::atan); }
  friend Formula erf(const Formula& x) { return x.with(Op::erf); }
  friend Formula erfc(const Formula& x) { return x.with(Op::erfc); }

 private:
  friend struct detail::FormulaAccess;

  static Formula of(const Formula& real, const Formula& imaginary);
  [[nodiscard]] Formula with(Op op, const Formula* second = nullptr) const;

  std::shared_ptr<const detail::FormulaNode> node_, imaginary_;
};

/// A kernel's value: one formula, or a row for each target component with an entry for each source
/// component.
struct FormulaMatrix {
  /// The most rows, and the most columns.
  static constexpr int max_side = 9;

  template <std::convertible_to<Formula> Scalar>
  FormulaMatrix(const Scalar& scalar) : rows(1, std::vector<Formula>(1, scalar)) {}
  FormulaMatrix(std::vector<std::vector<Formula>> entries) : rows(std::move(entries)) {}
  FormulaMatrix(std::initializer_list<std::vector<Formula>> entries) : rows(entries) {}

  std::vector<std::vector<Formula>> rows;
};

/// A kernel from a function of r = (x, y, z) = target - source, which is called once. It is complex
/// if any entry is. Parity and homogeneity are found where `traits` leaves them out.
///
/// @throws Error `invalid_argument` for a matrix that is empty, ragged or too large, for more than
///   `Formula::max_size` operations in an entry, or for a NaN among the constants.
Kernel trace_kernel(const std::function<FormulaMatrix(const Formula& x, const Formula& y,
                                                      const Formula& z)>& function,
                    KernelTraits traits = {});

/// The same, from a function of the distance |r|.
Kernel trace_radial_kernel(const std::function<FormulaMatrix(const Formula& r)>& function,
                           KernelTraits traits = {});

namespace detail {

/// Both have formulas, and `slope` is a derivative of `kernel`. If that is singular, the result too
/// adds nothing at distance zero.
Kernel as_slope_of(const Kernel& kernel, const Kernel& slope);

}  // namespace detail

}  // namespace farfold
