#pragma once

#include <array>
#include <concepts>

#include "farfold/error.hpp"

namespace farfold {

/// How space repeats (docs/periodic.md): after a length along each axis, or after each of three
/// lattice vectors. A length or a vector of 0 leaves an axis open.
class Period {
 public:
  using Vector = std::array<double, 3>;

  /// Open space.
  constexpr Period() = default;
  constexpr Period(double x, double y, double z = 0)
      : vectors_{{{x, 0, 0}, {0, y, 0}, {0, 0, z}}} {}
  constexpr Period(const Vector& lengths) : Period(lengths[0], lengths[1], lengths[2]) {}
  constexpr Period(const Vector& a, const Vector& b, const Vector& c)
      : vectors_{a, b, c}, is_lengths_(false) {}
  template <std::same_as<std::array<Vector, 3>> Rows>
  constexpr Period(const Rows& rows) : Period(rows[0], rows[1], rows[2]) {}

  [[nodiscard]] constexpr const std::array<Vector, 3>& vectors() const noexcept { return vectors_; }
  /// Whether it was given as lengths, which must not be negative.
  [[nodiscard]] constexpr bool is_lengths() const noexcept { return is_lengths_; }

  /// The length along an axis: that component of its vector.
  constexpr double& operator[](int axis) noexcept { return vectors_[axis][axis]; }
  constexpr double operator[](int axis) const noexcept { return vectors_[axis][axis]; }

  /// The three lengths.
  /// @throws Error `invalid_argument` if a vector is off its axis.
  constexpr operator Vector() const {
    const Vector lengths{vectors_[0][0], vectors_[1][1], vectors_[2][2]};
    if (!is_lengths_ && *this != lengths)
      throw Error(ErrorCode::invalid_argument,
                  "period is oblique, so three lengths cannot hold it");
    return lengths;
  }

  friend constexpr bool operator==(const Period& a, const Period& b) noexcept {
    return a.vectors_ == b.vectors_;
  }

 private:
  std::array<Vector, 3> vectors_{};
  bool is_lengths_ = true;
};

}  // namespace farfold
