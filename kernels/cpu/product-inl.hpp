// The products with a `Staircase`. loops.cpp includes it once for each instruction set.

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

template <class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  return hn::MulAdd(a, b, sum);
}

#if HWY_TARGET <= HWY_AVX3
/// Highway 1.0 has no target with this instruction.
HWY_INLINE Vector<float> multiply_add(Vector<BfloatPair> a, Vector<BfloatPair> b,
                                      Vector<float> sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}

/// Intel's cores have the instruction too, but it is not known to beat their two FMA units.
bool bfloat_is_fast() { return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512bf16"); }
#else
HWY_INLINE Vector<float> multiply_add(Vector<BfloatPair> a, Vector<BfloatPair> b,
                                      Vector<float> sum) {
  return hn::MulAdd(even_modes(a), even_modes(b), hn::MulAdd(odd_modes(a), odd_modes(b), sum));
}

bool bfloat_is_fast() { return false; }
#endif

/// The columns of a tile.
template <class T, int Strips>
struct Panel {
  const T* first_rows[Strips];  ///< row a of a strip lies a lines before these
  int depths[Strips + 1];       ///< ends with 0
  Shift shift;
};

/// Adds the rows of the matrix that exactly `Active` of the panel's strips have, and then those
/// that more have.
template <int Active, class T, int Strips, class V, int Vectors>
HWY_INLINE void accumulate(const Panel<T, Strips>& panel, const T* const (&sources)[tile_rows],
                           V (&sums)[tile_rows][Vectors]) {
  const Tag<T> d;
  constexpr int active = Active * part_vectors<T>;
  for (std::int64_t a = panel.depths[Active - 1] - 1; a >= panel.depths[Active]; --a) {
    Vector<T> weights[active];
    unroll<active>([&](int v) FARFOLD_LAMBDA {
      weights[v] = hn::Load(d, panel.first_rows[v / part_vectors<T>] - a * line_size<T> +
                                   v % part_vectors<T> * lanes<T>);
    });
    unroll<tile_rows>([&](int r) FARFOLD_LAMBDA {
      const auto source = hn::Set(d, sources[r][a]);
      unroll<active>(
          [&](int v) FARFOLD_LAMBDA { sums[r][v] = multiply_add(source, weights[v], sums[r][v]); });
    });
  }
  if constexpr (Active < Strips) accumulate<Active + 1>(panel, sources, sums);
}

template <class T, class Real>
HWY_INLINE void add_to(Real* target, Vector<Widened<T>> value, Real scale) {
  const Tag<Real> d;
  const auto add_scaled = [&](Vector<Real> part, Real* to) FARFOLD_LAMBDA {
    hn::Store(hn::MulAdd(part, hn::Set(d, scale), hn::Load(d, to)), d, to);
  };
  if constexpr (std::is_same_v<T, Real>) {
    hn::Store(hn::Add(value, hn::Load(d, target)), d, target);
  } else if constexpr (std::is_same_v<Widened<T>, Real>) {
    add_scaled(value, target);
  } else {
#if HWY_TARGET == HWY_SCALAR
    add_scaled(hn::PromoteTo(d, value), target);
#else
    const hn::Half<Tag<Widened<T>>> half;
    add_scaled(hn::PromoteTo(d, hn::LowerHalf(half, value)), target);
    add_scaled(hn::PromoteTo(d, hn::UpperHalf(half, value)), target + lanes<Real>);
#endif
  }
}

/// Rows past `count` repeat the last one, and are not stored.
template <class T, class Real, int Strips>
HWY_INLINE void multiply_tile(const Panel<T, Strips>& panel, const ProductRow<T, Real>* rows,
                              int count) {
  constexpr int vectors = Strips * part_vectors<T>;
  const T* sources[tile_rows];
  Vector<Widened<T>> sums[tile_rows][vectors];
  unroll<tile_rows>([&](int r) FARFOLD_LAMBDA {
    sources[r] = rows[std::min(r, count - 1)].source + panel.shift.source;
    unroll<vectors>([&](int v) FARFOLD_LAMBDA { sums[r][v] = hn::Zero(Tag<Widened<T>>()); });
  });
  accumulate<1>(panel, sources, sums);
  Real* targets[tile_rows];
  unroll<tile_rows>([&](int r) FARFOLD_LAMBDA {
    targets[r] = rows[std::min(r, count - 1)].target + panel.shift.target;
  });
  unroll<tile_rows>([&](int r) FARFOLD_LAMBDA {
    if (r >= count) return;
    const Real scale = rows[r].scale;
    unroll<vectors>(
        [&](int v) FARFOLD_LAMBDA { add_to<T>(targets[r] + v * lanes<T>, sums[r][v], scale); });
  });
}

/// Multiplies by the first `Strips` strips of `matrix`, or by all if it has fewer, and drops them.
template <int Strips, class T, class Real>
void multiply_strips(Staircase<T>& matrix, ProductRows<T, Real> rows, Shift shift) {
  if constexpr (Strips > 1) {
    if (matrix.depths.size() < Strips) return multiply_strips<Strips - 1>(matrix, rows, shift);
  }
  Panel<T, Strips> panel{.first_rows = {}, .depths = {}, .shift = shift};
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
    panel.shift.target += part_vectors<T> * lanes<T>;
  }
}

template <class T, class Real>
void multiply(Staircase<T> matrix, ProductRows<T, Real> rows, Shift shift) {
  for (; !matrix.depths.empty(); shift.target += tile_strips<T> * line_size<T>) {
    multiply_strips<tile_strips<T>>(matrix, rows, shift);
  }
}

}  // namespace
}  // namespace farfold::detail::cpu::HWY_NAMESPACE
