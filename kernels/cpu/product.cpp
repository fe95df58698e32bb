#include "cpu/product.hpp"

#include <algorithm>
#include <type_traits>

#include "cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace farfold::detail::cpu::HWY_NAMESPACE {
namespace {

constexpr int tile_rows = Tiles::product_rows;
constexpr int tile_vectors =
    HWY_TARGET <= HWY_AVX3 ? Tiles::wide_product_vectors : Tiles::narrow_product_vectors;

/// Vectors a strip. A tile spans several strips, or a part of one.
template <class T>
constexpr int strip_vectors = line_size<T> / lanes<T>;
template <class T>
constexpr int tile_strips = std::max(tile_vectors / strip_vectors<T>, 1);
template <class T>
constexpr int part_vectors = std::min(tile_vectors, strip_vectors<T>);

/// The columns of a tile.
template <class T, int Strips>
struct Panel {
  const T* first_rows[Strips];  ///< row a of a strip lies a lines before these
  int depths[Strips + 1];       ///< ends with 0
  int column;
};

/// Adds the rows of the matrix that exactly `Active` of the panel's strips have, and then those
/// that more have.
template <int Active, class T, int Strips, int Vectors>
HWY_INLINE void accumulate(const Panel<T, Strips>& panel, const T* const (&sources)[tile_rows],
                           Vector<T> (&sums)[tile_rows][Vectors]) {
  const Tag<T> d;
  constexpr int active = Active * part_vectors<T>;
  for (std::int64_t a = panel.depths[Active - 1] - 1; a >= panel.depths[Active]; --a) {
    Vector<T> weights[active];
    FARFOLD_UNROLL
    for (int v = 0; v < active; ++v) {
      weights[v] = hn::Load(d, panel.first_rows[v / part_vectors<T>] - a * line_size<T> +
                                   v % part_vectors<T> * lanes<T>);
    }
    FARFOLD_UNROLL
    for (int r = 0; r < tile_rows; ++r) {
      const auto source = hn::Set(d, sources[r][a]);
      FARFOLD_UNROLL
      for (int v = 0; v < active; ++v) sums[r][v] = hn::MulAdd(source, weights[v], sums[r][v]);
    }
  }
  if constexpr (Active < Strips) accumulate<Active + 1>(panel, sources, sums);
}

template <class T, class Sum>
HWY_INLINE void add_to(Sum* target, Vector<T> value, Sum scale) {
  const Tag<Sum> d;
  if constexpr (std::is_same_v<T, Sum>) {
    hn::Store(hn::Add(value, hn::Load(d, target)), d, target);
  } else {
    const auto add = [&](auto half, Sum* to) HWY_ATTR {
      hn::Store(hn::MulAdd(hn::PromoteTo(d, half), hn::Set(d, scale), hn::Load(d, to)), d, to);
    };
#if HWY_TARGET == HWY_SCALAR
    add(value, target);
#else
    const hn::Half<Tag<T>> half;
    add(hn::LowerHalf(half, value), target);
    add(hn::UpperHalf(half, value), target + lanes<Sum>);
#endif
  }
}

template <class T, class Sum, int Strips>
HWY_INLINE void multiply_tile(const Panel<T, Strips>& panel, const ProductRow<T, Sum>* rows,
                              int count) {
  constexpr int vectors = Strips * part_vectors<T>;
  const T* sources[tile_rows];
  Vector<T> sums[tile_rows][vectors];
  FARFOLD_UNROLL
  for (int r = 0; r < tile_rows; ++r) {
    sources[r] = rows[std::min(r, count - 1)].source;
    FARFOLD_UNROLL
    for (int v = 0; v < vectors; ++v) sums[r][v] = hn::Zero(Tag<T>());
  }
  accumulate<1>(panel, sources, sums);
  FARFOLD_UNROLL
  for (int r = 0; r < tile_rows; ++r) {
    if (r >= count) break;
    Sum* const target = rows[r].target + panel.column;
    const Sum scale = rows[r].scale;
    FARFOLD_UNROLL
    for (int v = 0; v < vectors; ++v) add_to<T>(target + v * lanes<T>, sums[r][v], scale);
  }
}

/// Multiplies by the first `Strips` strips of `matrix`, or by all if it has fewer, and drops them.
template <int Strips, class T, class Sum>
void multiply_strips(Staircase<T>& matrix, int column, std::span<const ProductRow<T, Sum>> rows) {
  if constexpr (Strips > 1) {
    if (matrix.depths.size() < Strips) return multiply_strips<Strips - 1>(matrix, column, rows);
  }
  Panel<T, Strips> panel{.first_rows = {}, .depths = {}, .column = column};
  for (int s = 0; s < Strips; ++s) {
    panel.depths[s] = matrix.depths[s];
    matrix.weights += matrix.depths[s] * line_size<T>;
    panel.first_rows[s] = matrix.weights - line_size<T>;
  }
  matrix.depths = matrix.depths.subspan(Strips);

  const auto count = static_cast<int>(rows.size());
  for (int part = 0; part < strip_vectors<T>; part += part_vectors<T>) {
    for (int r = 0; r < count; r += tile_rows) multiply_tile(panel, &rows[r], count - r);
    panel.first_rows[0] += part_vectors<T> * lanes<T>;
    panel.column += part_vectors<T> * lanes<T>;
  }
}

template <class T, class Sum>
void multiply(Staircase<T> matrix, std::span<const ProductRow<T, Sum>> rows) {
  for (int column = 0; !matrix.depths.empty(); column += tile_strips<T> * line_size<T>) {
    multiply_strips<tile_strips<T>>(matrix, column, rows);
  }
}

constexpr auto& multiply_float = multiply<float, float>;
constexpr auto& multiply_mixed = multiply<float, double>;
constexpr auto& multiply_double = multiply<double, double>;

}  // namespace
}  // namespace farfold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace farfold::detail::cpu {

HWY_EXPORT(multiply_float);
HWY_EXPORT(multiply_mixed);
HWY_EXPORT(multiply_double);

void add_products(const Staircase<float>& matrix, std::span<const ProductRow<float, float>> rows) {
  HWY_DYNAMIC_DISPATCH(multiply_float)(matrix, rows);
}

void add_products(const Staircase<float>& matrix, std::span<const ProductRow<float, double>> rows) {
  HWY_DYNAMIC_DISPATCH(multiply_mixed)(matrix, rows);
}

void add_products(const Staircase<double>& matrix,
                  std::span<const ProductRow<double, double>> rows) {
  HWY_DYNAMIC_DISPATCH(multiply_double)(matrix, rows);
}

}  // namespace farfold::detail::cpu
#endif
