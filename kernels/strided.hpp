#pragma once

// The layouts of what points and cells carry, the caller's and the library's alike.

#include <cfloat>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "farfold/cell.hpp"

namespace farfold::detail {

/// A kernel's real components on one right-hand side.
struct Components {
  int count = 1;
  /// Each two are the parts of a complex number, and lie innermost.
  bool interleaved = false;
};

/// Values as [right-hand side][item][component][value], where items are points or cells. Without
/// `first` the array is left out.
template <class T>
struct Strided {
  T* first = nullptr;
  std::int64_t rhs_step = 0;
  int item_step = 0;
  int values = 0;      ///< of a component
  int value_step = 1;  ///< 2 between interleaved parts

  /// Items without gaps.
  static Strided dense(T* start, Components components, int values, std::int64_t rhs_step = 0) {
    return {start, rhs_step, components.count * values, values, components.interleaved ? 2 : 1};
  }

  /// The first value of a component.
  [[nodiscard]] FARFOLD_HOST_DEVICE T* at(std::int64_t item, int component, int rhs = 0) const {
    const int part = component & (value_step - 1);
    return first + (rhs * rhs_step + item * item_step + ((component - part) * values + part));
  }

  template <class Other>
  [[nodiscard]] FARFOLD_HOST_DEVICE Strided<Other> as() const {
    return {static_cast<Other*>(first), rhs_step, item_step, values, value_step};
  }

  [[nodiscard]] Strided from_rhs(std::int64_t rhs) const {
    Strided later = *this;
    if (first != nullptr) later.first += rhs * rhs_step;
    return later;
  }
};

/// A `Strided` of floats or of doubles, as the caller has them.
struct ValueArray : Strided<void> {
  bool is_float = false;

  ValueArray() = default;
  ValueArray(const Strided<void>& array, bool floats) : Strided(array), is_float(floats) {}
  /// Inputs stay unwritten, though they lose their `const`.
  template <class Real>
  ValueArray(const Strided<Real>& array)
      : Strided{const_cast<std::remove_const_t<Real>*>(array.first),  // NOLINT(*-const-cast)
                array.rhs_step, array.item_step, array.values, array.value_step},
        is_float(sizeof(Real) == sizeof(float)) {}

  /// Calls `visit` with the array in its own type. With `Real` as float, it must be of floats.
  template <class Real = double, class Visit>
  FARFOLD_HOST_DEVICE auto typed(const Visit& visit) const {
    if constexpr (sizeof(Real) != sizeof(float)) {
      if (!is_float) return visit(as<double>());
    }
    return visit(as<float>());
  }

  /// 0 if the array is left out.
  template <class Real = double>
  [[nodiscard]] FARFOLD_HOST_DEVICE Real read(std::int64_t item, int component, int value = 0,
                                              int rhs = 0) const {
    if (first == nullptr) return 0;
    const int offset = value * value_step;
    return typed<Real>([&](auto array) -> Real { return array.at(item, component, rhs)[offset]; });
  }

  /// The reals of one right-hand side, and their bytes.
  [[nodiscard]] std::int64_t size(std::int64_t items) const {
    return first == nullptr ? 0 : items * item_step;
  }
  [[nodiscard]] std::int64_t bytes(std::int64_t items) const {
    return size(items) * (is_float ? 4 : 8);
  }

  [[nodiscard]] ValueArray from_rhs(std::int64_t rhs) const {  // NOLINT(*-shadowing-base-method)
    return is_float ? ValueArray(as<float>().from_rhs(rhs)) : as<double>().from_rhs(rhs);
  }

  /// Drops the first `items` of each right-hand side.
  FARFOLD_HOST_DEVICE void skip(std::int64_t items) {
    if (first != nullptr)
      first = static_cast<char*>(first) + items * item_step * (is_float ? 4 : 8);
  }
};

/// The matrix that took the caller's points to those that the library works with.
struct PointMap {
  bool is_set = false;
  double matrix[3][3] = {};
};

/// The powers of two that bring one right-hand side in double into the range of float, and its
/// fields back.
struct Scale {
  double inputs, fields;
  /// A typical input over the largest, among the charges or the dipoles. The mean of their fourth
  /// roots is typical, which neither a few large ones nor some zeros decide.
  double evenness;
};

/// Charges and dipoles. Either may be left out.
struct SourceValues {
  int components = 1;
  ValueArray charges, dipoles;
  /// [point]: its item. Null if that is the point's own index.
  const std::int32_t* order = nullptr;
  PointMap map = {};
  /// [right-hand side]: for a gather from doubles into floats.
  const Scale* scales = nullptr;

  /// One right-hand side as `DirectJob::charges` has it.
  template <class Real>
  static SourceValues packed(const Real* first, int components, bool dipoles) {
    const auto from = [&](const Real* start) {
      return Strided<const Real>::dense(start, {components}, dipoles ? 4 : 1);
    };
    return {components, from(first), from(dipoles ? first + 1 : nullptr)};
  }

  [[nodiscard]] SourceValues from_rhs(std::int64_t rhs) const {
    SourceValues later = *this;
    later.charges = charges.from_rhs(rhs);
    later.dipoles = dipoles.from_rhs(rhs);
    if (scales != nullptr) later.scales += rhs;
    return later;
  }
};

/// The values a component has with 0, 1 or 2 derivatives: its own, its gradient and its Hessian.
FARFOLD_HOST_DEVICE constexpr int field_values(int derivatives) {
  return (derivatives + 1) * (derivatives + 2) * (derivatives + 3) / 6;
}

/// The potential, the gradient and the Hessian.
inline constexpr int field_count = 3;

/// Where a field's values begin among those of a component.
FARFOLD_HOST_DEVICE constexpr int field_begin(int field) { return field_values(field - 1); }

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
struct FieldValues {
  int components = 1;
  ValueArray arrays[field_count];
  /// These three are as in `SourceValues`.
  const std::int32_t* order = nullptr;
  PointMap map = {};
  const Scale* scales = nullptr;
  /// Adds to the arrays, where the default overwrites them.
  bool add = false;
  /// If given, L2P notes there how large the far part of the highest derivative is. It follows the
  /// tree's order.
  Strided<RoughSize> far_sizes = {};
  /// It adds the far potential times this, over the leaf's half width for each derivative. In a
  /// tiny leaf, that part's rounding is the derivatives' error.
  float rounding = 0;

  /// One right-hand side as `DirectJob::fields` has it.
  template <class Real>
  static FieldValues packed(Real* first, int components, int derivatives) {
    FieldValues fields{components, {}};
    for (int field = 0; field <= derivatives; ++field) {
      fields.arrays[field] =
          Strided<Real>::dense(first + field_begin(field), {components}, field_values(derivatives));
    }
    return fields;
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE int derivatives() const {
    return arrays[2].first != nullptr ? 2 : arrays[1].first != nullptr ? 1 : 0;
  }

  [[nodiscard]] bool is_float() const { return arrays[derivatives()].is_float; }
  [[nodiscard]] double least_normal() const { return is_float() ? FLT_MIN : DBL_MIN; }

  [[nodiscard]] FieldValues from_rhs(std::int64_t rhs) const {
    FieldValues later = *this;
    for (ValueArray& array : later.arrays) array = array.from_rhs(rhs);
    if (scales != nullptr) later.scales += rhs;
    later.far_sizes = far_sizes.from_rhs(rhs);
    return later;
  }
};

}  // namespace farfold::detail
