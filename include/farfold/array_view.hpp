#pragma once

#include <array>
#include <complex>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <limits>
#include <type_traits>

#include "farfold/cell.hpp"
#include "farfold/error.hpp"

namespace farfold {

template <class T>
class ArrayView;

namespace detail {

template <class T>
inline constexpr bool is_array_view = false;
template <class T>
inline constexpr bool is_array_view<ArrayView<T>> = true;

/// The address of a range's first element, also behind one of Thrust's pointers.
template <class Range>
  requires requires(Range& range) { std::data(range); }
auto first_address(Range& range) {
  if constexpr (requires { range.data().get(); }) {
    return range.data().get();
  } else {
    return std::data(range);
  }
}

template <class Range>
using ElementOf = std::remove_pointer_t<decltype(first_address(std::declval<Range&>()))>;

/// The elements are `T` but for `const`, which a pointer may gain at either depth.
template <class Range, class T>
concept RangeOf = requires(Range& range) { std::size(range); } &&
                  std::convertible_to<ElementOf<Range> (*)[], T (*)[]>;

/// Whether a `Whole` is nothing but several `Part`s. Three complex numbers fill two arrays
/// of three reals, and so on.
template <class Whole, class Part>
inline constexpr bool is_made_of = false;
template <std::floating_point Real>
inline constexpr bool is_made_of<std::complex<Real>, Real> = true;
template <std::floating_point Real, std::size_t n>
inline constexpr bool is_made_of<std::array<std::complex<Real>, n>, std::array<Real, n>> = true;
template <class Element, std::size_t n, class Part>
inline constexpr bool is_made_of<std::array<Element, n>, Part> =
    n != 0 && (is_made_of<Element, Part> || std::same_as<Element, Part>);

template <class Whole, class Part>
concept MadeOf = is_made_of<std::remove_const_t<Whole>, std::remove_const_t<Part>> &&
                 (std::is_const_v<Part> || !std::is_const_v<Whole>);

/// A range's length. Eigen's blocks and strided maps offer `data()` too, but may have gaps.
template <class Range>
std::int64_t contiguous_size(const Range& range) {
  if constexpr (requires { range.innerStride() + range.outerStride(); }) {
    if ((range.innerSize() > 1 && range.innerStride() != 1) ||
        (range.outerSize() > 1 && range.outerStride() != range.innerSize())) {
      throw Error(ErrorCode::invalid_argument,
                  "an Eigen argument is not contiguous: its inner stride is " +
                      std::to_string(range.innerStride()) + " and its outer stride " +
                      std::to_string(range.outerStride()));
    }
  }
  return static_cast<std::int64_t>(std::size(range));
}

/// A count of `Whole`s in `Part`s. One that no array can have stays so.
template <class Whole, class Part>
constexpr std::int64_t in_parts(std::int64_t count) noexcept {
  constexpr std::int64_t parts =
      sizeof(Whole) / sizeof(Part);  // NOLINT(bugprone-sizeof-expression)
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  if (count < 0) return count;
  return count > most / parts ? most : count * parts;
}

template <class T>
concept Index = std::integral<T> && (sizeof(T) == 4 || sizeof(T) == 8);

}  // namespace detail

/// A borrowed array in host or device memory. It converts from any contiguous range: standard
/// containers and spans, Eigen matrices and maps, and Thrust vectors.
///
/// Elements may hold several `T`s each: a `std::complex`, a `std::array` of `T`s or of complex
/// numbers, or an array of those. The view's size and stride then count `T`s.
template <class T>
class ArrayView {
 public:
  ArrayView() = default;

  /// `size` elements from `data` on. With a `stride`, right-hand sides start that many elements
  /// apart, and `size` counts the gaps too, with or without the one after the last.
  ArrayView(T* data, std::integral auto size, std::int64_t stride = 0) noexcept
      : data_(data), size_(static_cast<std::int64_t>(size)), stride_(stride) {}

  template <detail::MadeOf<T> Whole>
  ArrayView(Whole* data, std::integral auto size, std::int64_t stride = 0) noexcept
      : ArrayView(reinterpret_cast<T*>(data),
                  detail::in_parts<Whole, T>(static_cast<std::int64_t>(size)),
                  detail::in_parts<Whole, T>(stride)) {}

  template <class Range>
    requires(!detail::is_array_view<std::remove_cvref_t<Range>>) &&
            (detail::RangeOf<Range, T> || detail::MadeOf<detail::ElementOf<Range>, T>)
  ArrayView(Range&& range)
      : ArrayView(detail::first_address(range), detail::contiguous_size(range)) {}

  template <class Other>
    requires(std::same_as<const Other, T> && !std::is_const_v<Other>) || detail::MadeOf<Other, T>
  ArrayView(const ArrayView<Other>& other) noexcept
      : ArrayView(other.data(), other.size(), other.stride()) {}

  [[nodiscard]] T* data() const noexcept { return data_; }
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  /// 0 where right-hand sides follow each other without a gap.
  [[nodiscard]] std::int64_t stride() const noexcept { return stride_; }

 private:
  T* data_ = nullptr;
  std::int64_t size_ = 0;
  std::int64_t stride_ = 0;
};

/// Borrowed cells in host or device memory: an array of them, or a field of the caller's structs.
class CellView {
 public:
  CellView(const Cell* cells, std::integral auto size) noexcept
      : first_(cells), size_(static_cast<std::int64_t>(size)), byte_stride_(sizeof(Cell)) {}

  template <detail::RangeOf<const Cell> Range>
  CellView(Range&& cells)
      : CellView(detail::first_address(cells), detail::contiguous_size(cells)) {}

  /// As in `{nodes, count, &Node::cell}`. The structs are not read here.
  template <class Struct>
  CellView(const Struct* structs, std::integral auto size, Cell Struct::* field) noexcept
      : first_(structs != nullptr ? &(structs->*field) : nullptr),
        size_(static_cast<std::int64_t>(size)),
        byte_stride_(sizeof(Struct)) {}

  /// As in `{nodes, &Node::cell}`.
  template <class Struct, detail::RangeOf<const Struct> Range>
  CellView(Range&& structs, Cell Struct::* field)
      : CellView(detail::first_address(structs), detail::contiguous_size(structs), field) {}

  [[nodiscard]] const Cell* first() const noexcept { return first_; }
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  [[nodiscard]] std::int64_t byte_stride() const noexcept { return byte_stride_; }

 private:
  const Cell* first_;
  std::int64_t size_;
  std::int64_t byte_stride_;
};

/// The index of the first cell. Null is one less.
enum class IndexBase { zero, one };

/// Borrowed 32- or 64-bit indices in host or device memory. Unsigned ones are read as signed.
class IndexView {
 public:
  template <detail::Index T>
  IndexView(const T* indices, std::integral auto size) noexcept
      : data_(indices), size_(static_cast<std::int64_t>(size)), width_(sizeof(T)) {}

  template <class Range>
    requires detail::Index<detail::ElementOf<Range>>
  IndexView(Range&& indices)
      : IndexView(detail::first_address(indices), detail::contiguous_size(indices)) {}

  [[nodiscard]] const void* data() const noexcept { return data_; }
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  /// Bytes an index: 4 or 8.
  [[nodiscard]] int width() const noexcept { return width_; }

 private:
  const void* data_;
  std::int64_t size_;
  int width_;
};

}  // namespace farfold
