#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "farfold/array_view.hpp"

namespace farfold {

namespace detail {

template <class T>
inline constexpr bool is_point = false;
template <class Real, std::size_t n>
inline constexpr bool is_point<std::array<Real, n>> =
    (std::same_as<Real, float> || std::same_as<Real, double>) && (n == 2 || n == 3);

template <class T>
concept PointType = is_point<std::remove_const_t<T>>;

}  // namespace detail

/// Borrowed points, in host or device memory.
template <std::floating_point Real, std::size_t dimension = 3>
using PointView = ArrayView<const std::array<Real, dimension>>;

/// Borrowed points in float or double, of three coordinates or of two, for which z is 0. It
/// converts from what a `PointView` does, and from one.
class AnyPoints {
 public:
  AnyPoints() = default;

  template <detail::PointType Point>
  AnyPoints(Point* points, std::integral auto size, std::int64_t stride = 0) noexcept
      : data_(points),
        size_(static_cast<std::int64_t>(size)),
        stride_(stride),
        dimension_(std::tuple_size_v<Point>),
        is_float_(std::same_as<typename Point::value_type, float>) {}

  template <detail::PointType Point>
  AnyPoints(ArrayView<Point> points) noexcept
      : AnyPoints(points.data(), points.size(), points.stride()) {}

  template <class Range>
    requires(!detail::is_array_view<std::remove_cvref_t<Range>>) &&
            (!std::same_as<std::remove_cvref_t<Range>, AnyPoints>) &&
            detail::PointType<detail::ElementOf<Range>>
  AnyPoints(Range&& points)
      : AnyPoints(detail::first_address(points), detail::contiguous_size(points)) {}

  [[nodiscard]] const void* data() const noexcept { return data_; }
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  [[nodiscard]] std::int64_t stride() const noexcept { return stride_; }
  [[nodiscard]] int dimension() const noexcept { return dimension_; }
  [[nodiscard]] bool is_float() const noexcept { return is_float_; }

 private:
  const void* data_ = nullptr;
  std::int64_t size_ = 0;
  std::int64_t stride_ = 0;
  int dimension_ = 3;
  bool is_float_ = false;
};

/// Borrowed reals of either type, in host or device memory. It converts from what an `ArrayView` of
/// them does, and from one.
class AnyReals {
 public:
  AnyReals() = default;

  template <class Values>
    requires std::convertible_to<Values, ArrayView<const double>> ||
             std::convertible_to<Values, ArrayView<const float>>
  AnyReals(Values&& values) : is_float_(std::convertible_to<Values, ArrayView<const float>>) {
    const ArrayView<const std::conditional_t<std::convertible_to<Values, ArrayView<const float>>,
                                             float, double>>
        view = std::forward<Values>(values);
    data_ = view.data();
    size_ = view.size();
  }

  template <std::floating_point Real>
  AnyReals(const Real* values, std::integral auto size) noexcept
      : AnyReals(ArrayView<const Real>(values, size)) {}

  [[nodiscard]] const void* data() const noexcept { return data_; }
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  [[nodiscard]] bool is_float() const noexcept { return is_float_; }

 private:
  const void* data_ = nullptr;
  std::int64_t size_ = 0;
  bool is_float_ = false;
};

/// A radius for each source, within which its 1/r is that of a cubic spline (docs/simulations.md).
/// Without radii nothing is softened.
struct Softening {
  // With a default, the `{}` of `set_points(sources, targets, {})` would be ambiguous.
  explicit Softening(AnyReals of_sources) noexcept : radii(of_sources) {}

  AnyReals radii;
};

namespace detail {
template <Index T>
void points_at_pairs(const std::array<T, 2>* pairs);
}  // namespace detail

/// Borrowed pairs of 32- or 64-bit indices, in host or device memory.
class IndexPairs {
 public:
  IndexPairs() = default;

  template <detail::Index T>
  IndexPairs(const std::array<T, 2>* pairs, std::integral auto size,
             IndexBase base = IndexBase::zero) noexcept
      : data_(pairs), size_(static_cast<std::int64_t>(size)), width_(sizeof(T)), base_(base) {}

  /// From a range of `std::array`s of two indices.
  template <class Range>
    requires requires(Range& range) { detail::points_at_pairs(detail::first_address(range)); }
  IndexPairs(Range&& pairs, IndexBase base = IndexBase::zero)
      : IndexPairs(detail::first_address(pairs), detail::contiguous_size(pairs), base) {}

  [[nodiscard]] const void* data() const noexcept { return data_; }
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  /// Bytes an index: 4 or 8.
  [[nodiscard]] int width() const noexcept { return width_; }
  /// The index of the first point: 0 or 1.
  [[nodiscard]] int base() const noexcept { return base_ == IndexBase::one ? 1 : 0; }

 private:
  const void* data_ = nullptr;
  std::int64_t size_ = 0;
  int width_ = 4;
  IndexBase base_ = IndexBase::zero;
};

/// What the sources carry. Either array may be left out. For a complex kernel each number is two
/// reals, so a dipole or a gradient fills two elements here, and likewise a Hessian: pass ranges of
/// `std::complex`, and of arrays of three or six of them.
template <std::floating_point Real>
struct Inputs {
  ArrayView<const Real> charges = {};  ///< [right-hand side][source][component]
  /// [right-hand side][source][component]. A dipole v adds v . grad K, with respect to the source.
  ArrayView<const std::array<Real, 3>> dipoles = {};
};

/// What the targets receive. An array that is left out is not computed.
template <std::floating_point Real>
struct Outputs {
  ArrayView<Real> potential = {};  ///< [right-hand side][target][component]
  /// [right-hand side][target][component], with respect to the target
  ArrayView<std::array<Real, 3>> gradient = {};
  /// Likewise, in the order xx, yy, zz, xy, xz, yz
  ArrayView<std::array<Real, 6>> hessian = {};
  /// [right-hand side][a][b]: minus the derivative of the energy, half the sum of charge times
  /// potential, by a strain that adds x[a] to x[b] for all points and the cell. Needs a real scalar
  /// kernel, and charges at their own points (docs/simulations.md).
  ArrayView<std::array<Real, 9>> virial = {};
};

}  // namespace farfold
