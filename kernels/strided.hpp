#pragma once

// The layouts of what points and cells carry, the caller's and the library's alike.

#include <cstdint>
#include <cstring>

#include "farfold/cell.hpp"

namespace farfold::detail {

/// A kernel's real components on one right-hand side.
struct Components {
  int count = 1;
  /// They are the parts of a complex number, and lie innermost.
  bool interleaved = false;
};

/// Values as [right-hand side][item][component][value], in any order in memory. Items are points or
/// cells. Without `first` the array is left out.
template <class T>
struct Strided {
  T* first = nullptr;
  std::int64_t rhs_step = 0;
  int item_step = 0;
  int component_step = 0;
  int value_step = 0;

  /// Items without gaps, with `values` for each component.
  static Strided dense(T* start, Components components, int values, std::int64_t rhs_step = 0) {
    return {start, rhs_step, components.count * values, components.interleaved ? 1 : values,
            components.interleaved ? components.count : 1};
  }

  /// The first value of a component.
  [[nodiscard]] FARFOLD_HOST_DEVICE T* at(std::int64_t item, int component, int rhs = 0) const {
    return first + (rhs * rhs_step + item * item_step + std::int64_t{component} * component_step);
  }

  [[nodiscard]] Strided<const T> read_only() const {
    return {first, rhs_step, item_step, component_step, value_step};
  }

  [[nodiscard]] Strided from_rhs(std::int64_t rhs) const {
    Strided later = *this;
    if (first != nullptr) later.first += rhs * rhs_step;
    return later;
  }
};

/// The matrix that took the caller's points to those that the library works with.
struct PointMap {
  bool is_set = false;
  double matrix[3][3] = {};
};

/// Charges and dipoles. Either may be left out.
template <class Real>
struct SourceValues {
  int components = 1;
  Strided<const Real> charges, dipoles;
  /// [point]: its item. Null if that is the point's own index.
  const std::int32_t* order = nullptr;
  PointMap map = {};

  [[nodiscard]] SourceValues from_rhs(std::int64_t rhs) const {
    return {components, charges.from_rhs(rhs), dipoles.from_rhs(rhs), order, map};
  }
};

/// The values a component has with 0, 1 or 2 derivatives: its own, its gradient and its Hessian.
FARFOLD_HOST_DEVICE constexpr int field_values(int derivatives) {
  return (derivatives + 1) * (derivatives + 2) * (derivatives + 3) / 6;
}

/// A double that is not negative, cut to its exponent and five more bits.
class RoughSize {
 public:
  RoughSize() = default;
  FARFOLD_HOST_DEVICE explicit RoughSize(double size) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &size, sizeof bits);
    bits_ = static_cast<std::uint16_t>(bits >> dropped);
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double value() const {
    const std::uint64_t bits = std::uint64_t{bits_} << dropped;
    double size = 0;
    std::memcpy(&size, &bits, sizeof size);
    return size;
  }

 private:
  static constexpr int dropped = 47;

  std::uint16_t bits_ = 0;
};

/// Potentials, gradients and Hessians. Any may be left out.
template <class Real>
struct FieldValues {
  int components = 1;
  Strided<Real> potential, gradient, hessian;
  /// As in `SourceValues`.
  const std::int32_t* order = nullptr;
  PointMap map = {};
  /// Adds to the arrays, where the default overwrites them.
  bool add = false;
  /// If given, L2P notes there how large the far part of the highest derivative is. It follows the
  /// tree's order.
  Strided<RoughSize> far_sizes = {};

  [[nodiscard]] FARFOLD_HOST_DEVICE int derivatives() const {
    return hessian.first != nullptr ? 2 : gradient.first != nullptr ? 1 : 0;
  }

  [[nodiscard]] FieldValues from_rhs(std::int64_t rhs) const {
    return {components,
            potential.from_rhs(rhs),
            gradient.from_rhs(rhs),
            hessian.from_rhs(rhs),
            order,
            map,
            add,
            far_sizes.from_rhs(rhs)};
  }
};

}  // namespace farfold::detail
