#pragma once

// From C's tagged arrays to C++'s typed views.

#include <array>
#include <type_traits>

#include "boundary.hpp"
#include "farfold/fields.hpp"
#include "farfold/interactions.hpp"

namespace farfold::c {

template <class T>
constexpr int tag_of() {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_pointer_v<Plain>) {
    return sizeof(*Plain{}) == 4 ? FARFOLD_F32_POINTERS : FARFOLD_F64_POINTERS;
  } else if constexpr (std::is_integral_v<Plain>) {
    return sizeof(Plain) == 4 ? FARFOLD_I32 : FARFOLD_I64;
  } else {
    return sizeof(Plain) == 4 ? FARFOLD_F32 : FARFOLD_F64;
  }
}

inline std::string type_name(int tag) {
  constexpr std::array names{"f32",          "f64",          "i32", "i64",
                             "f32 pointers", "f64 pointers", "c64", "c128"};
  if (tag < 1 || tag > std::ssize(names)) return "the unknown type " + std::to_string(tag);
  return names[tag - 1];
}

inline void require_type(std::string_view name, int tag, int wanted) {
  if (tag == wanted) return;
  refuse(name, " holds ", type_name(tag), ", but must hold ", type_name(wanted));
}

/// Calls `body` with a float or a double.
template <class Body>
auto with_real(std::string_view name, int tag, Body body) {
  if (tag == FARFOLD_F32) return body(float{});
  if (tag == FARFOLD_F64) return body(double{});
  refuse(name, " has to be f32 or f64, not ", type_name(tag));
}

bool is_left_out(const auto& array) { return array.type == 0 && array.size == 0; }

/// `Array` is `farfold_in` or `farfold_out`.
template <class T, class Array>
ArrayView<T> view(std::string_view name, const Array& array) {
  if (is_left_out(array)) return {};
  require_type(name, array.type, tag_of<T>());
  return {static_cast<T*>(array.data), array.size, array.stride};
}

/// What points and cells carry, in elements of `n` numbers, which are complex if the kernel is.
template <class Real, int n = 1, class Array>
auto numbers(std::string_view name, const Array& array, bool is_complex) {
  using Element = std::conditional_t<n == 1, Real, std::array<Real, n>>;
  constexpr bool is_input = std::same_as<Array, farfold_in>;
  using One = std::conditional_t<is_input, const Element, Element>;
  using Two = std::conditional_t<is_input, const std::array<Element, 2>, std::array<Element, 2>>;
  if (is_left_out(array)) return ArrayView<One>();
  constexpr int complex_tag = sizeof(Real) == 4 ? FARFOLD_C64 : FARFOLD_C128;
  require_type(name, array.type, is_complex ? complex_tag : tag_of<Real>());
  if (array.size % n != 0 || array.stride % n != 0) {
    refuse(name, " has the size ", array.size, " and the stride ", array.stride,
           ", but both must be multiples of ", n);
  }
  const std::int64_t size = array.size / n;
  const std::int64_t stride = array.stride / n;
  return is_complex ? ArrayView<One>(static_cast<Two*>(array.data), size, stride)
                    : ArrayView<One>(static_cast<One*>(array.data), size, stride);
}

template <class Real, int dimension = 3>
PointView<Real, dimension> point_view(std::string_view name, const farfold_points& points) {
  if (points.dimension != dimension) {
    refuse(name, " has the dimension ", points.dimension, ", but must have ", dimension);
  }
  return {static_cast<const std::array<Real, dimension>*>(points.data), points.count};
}

inline AnyPoints any_points(std::string_view name, const farfold_points& points) {
  return with_real(name, points.type, [&]<class Real>(Real) -> AnyPoints {
    if (points.dimension == 2) return point_view<Real, 2>(name, points);
    if (points.dimension == 3) return point_view<Real, 3>(name, points);
    refuse(name, " has the dimension ", points.dimension, ", but must have 2 or 3");
  });
}

inline void require_contiguous(std::string_view name, const farfold_in& array) {
  if (array.stride != 0) refuse(name, " has the stride ", array.stride, ", but must be contiguous");
}

inline AnyReals any_reals(std::string_view name, const farfold_in& array) {
  if (is_left_out(array)) return {};
  require_contiguous(name, array);
  return with_real(name, array.type,
                   [&]<class Real>(Real) -> AnyReals { return view<const Real>(name, array); });
}

inline IndexView index_view(std::string_view name, const farfold_in& array) {
  require_contiguous(name, array);
  if (array.type == FARFOLD_I32) return {static_cast<const std::int32_t*>(array.data), array.size};
  if (array.type == FARFOLD_I64) return {static_cast<const std::int64_t*>(array.data), array.size};
  refuse(name, " holds ", type_name(array.type), ", but must hold i32 or i64");
}

inline IndexBase index_base(int base) { return enumerator("base", base, IndexBase::one); }

inline IndexPairs index_pairs(const farfold_in& array, IndexBase base) {
  if (is_left_out(array)) return {};
  const IndexView indices = index_view("pairs", array);
  if (array.size % 2 != 0) refuse("pairs has ", array.size, " indices, but must have two a pair");
  const std::int64_t count = array.size / 2;
  if (indices.width() == 4)
    return {static_cast<const std::array<std::int32_t, 2>*>(array.data), count, base};
  return {static_cast<const std::array<std::int64_t, 2>*>(array.data), count, base};
}

inline CellView cell_view(const farfold_cells& cells) {
  static_assert(sizeof(farfold_cell) == sizeof(Cell));
  return {reinterpret_cast<const Cell*>(cells.data), cells.count};
}

inline std::array<double, 3> triple(std::string_view name, const double* values) {
  required(name, values);
  return {values[0], values[1], values[2]};
}

inline farfold_inputs read_inputs(const farfold_inputs* given) {
  return read_struct("inputs", &required("inputs", given), FARFOLD_INPUTS_INIT);
}

inline farfold_outputs read_outputs(const farfold_outputs* given) {
  return read_struct("outputs", &required("outputs", given), FARFOLD_OUTPUTS_INIT);
}

template <class Real>
Inputs<Real> inputs_of(const farfold_inputs* given, bool is_complex) {
  const farfold_inputs inputs = read_inputs(given);
  return {.charges = numbers<Real>("charges", inputs.charges, is_complex),
          .dipoles = numbers<Real, 3>("dipoles", inputs.dipoles, is_complex)};
}

template <class Real>
Outputs<Real> outputs_of(const farfold_outputs* given, bool is_complex) {
  const farfold_outputs outputs = read_outputs(given);
  // A complex kernel has no virial, which C++ says whatever the array's type.
  const bool complex_virial = is_complex && outputs.virial.type != tag_of<Real>();
  return {.potential = numbers<Real>("potential", outputs.potential, is_complex),
          .gradient = numbers<Real, 3>("gradient", outputs.gradient, is_complex),
          .hessian = numbers<Real, 6>("hessian", outputs.hessian, is_complex),
          .virial = numbers<Real, 9>("virial", outputs.virial, complex_virial)};
}

}  // namespace farfold::c
