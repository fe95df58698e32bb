// The steps between the change of basis and the products. loops.cpp includes it once for each
// instruction set.

namespace farfold::detail::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void transform(FamilyRows<T> rows, const T* signs, Direction direction) {
  const Tag<T> d;
  for (int a = 0; a < rows.width; a += lanes<T>) {
    Vector<T> v[8];
    FARFOLD_UNROLL
    for (int o = 0; o < 8; ++o) v[o] = hn::Load(d, rows[o] + a);
    if (direction == Direction::to_octants) hadamard_vectors(v);
    FARFOLD_UNROLL
    for (int o = 0; o < 8; ++o) v[o] = hn::Mul(v[o], hn::Load(d, signs + o * rows.width + a));
    if (direction == Direction::to_classes) hadamard_vectors(v);
    FARFOLD_UNROLL
    for (int o = 0; o < 8; ++o) hn::Store(v[o], d, rows[o] + a);
  }
}

template <class Real>
Real unit_of_rows(FamilyRows<Real> rows) {
  const Tag<Real> d;
  const auto exponent_bits = hn::Set(d, std::numeric_limits<Real>::infinity());
  constexpr Real least = std::numeric_limits<Real>::min();
  auto largest = hn::Set(d, least);
  for (int row = 0; row < rows.count; ++row) {
    for (int a = 0; a < rows.width; a += lanes<Real>) {
      largest = hn::Max(largest, hn::And(hn::Load(d, rows[row] + a), exponent_bits));
    }
  }
  return std::min(hn::GetLane(hn::MaxOfLanes(d, largest)), 1 / least);
}

HWY_INLINE Vector<float> load_scaled(const float* from, float factor) {
  return hn::Mul(hn::Load(Tag<float>(), from), hn::Set(Tag<float>(), factor));
}

HWY_INLINE Vector<float> load_scaled(const double* from, double factor) {
  const Tag<double> d;
  const auto part = [&](int first) FARFOLD_LAMBDA {
    const auto value = hn::Mul(hn::Load(d, from + first), hn::Set(d, factor));
    return hn::DemoteTo(hn::Rebind<float, Tag<double>>(), value);
  };
#if HWY_TARGET == HWY_SCALAR
  return part(0);
#else
  return hn::Combine(Tag<float>(), part(lanes<double>), part(0));
#endif
}

/// Pairs the consecutive modes of two vectors.
HWY_INLINE Vector<BfloatPair> pair_consecutive(Vector<float> low, Vector<float> high) {
#if HWY_TARGET == HWY_SCALAR
  return pair_modes(low, high);
#else
  const Tag<float> d;
  return pair_modes(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
#endif
}

template <class T, class Real>
void shorten_rows(FamilyRows<Real> from, Real unit, FamilyRows<T> to) {
  const Real inverse = 1 / unit;
  for (int row = 0; row < to.count; ++row) {
    for (int a = 0; a < to.width; a += lanes<T>) {
      const Real* const modes = from[row] + a * modes_in<T>;
      const auto low = load_scaled(modes, inverse);
      if constexpr (is_bfloat<T>) {
        const auto high = load_scaled(modes + lanes<T>, inverse);
        hn::Store(pair_consecutive(low, high), Tag<T>(), to[row] + a);
      } else {
        hn::Store(low, Tag<T>(), to[row] + a);
      }
    }
  }
}

/// v[m] becomes the sum over s of (-1)^(s . m) factors[s] v[s].
template <class T, int Count>
HWY_INLINE void combine(Vector<T> (&v)[Count], const Vector<Widened<T>> (&factors)[Count]) {
  if constexpr (is_bfloat<T>) {
    Vector<float> even[Count];
    Vector<float> odd[Count];
    FARFOLD_UNROLL
    for (int s = 0; s < Count; ++s) {
      even[s] = hn::Mul(factors[s], even_modes(v[s]));
      odd[s] = hn::Mul(factors[s], odd_modes(v[s]));
    }
    hadamard_vectors(even);
    hadamard_vectors(odd);
    FARFOLD_UNROLL
    for (int m = 0; m < Count; ++m) v[m] = pair_modes(even[m], odd[m]);
  } else {
    FARFOLD_UNROLL
    for (int s = 0; s < Count; ++s) v[s] = hn::Mul(factors[s], v[s]);
    hadamard_vectors(v);
  }
}

template <int Count, class T>
void sum_fixed(NeighbourSums<T> job) {
  const Tag<T> d;
  const std::size_t plane = job.neighbours.size() / Count * job.width;
  for (std::size_t first = 0; first < job.neighbours.size(); first += Count) {
    const T* sources[Count];
    Vector<Widened<T>> factors[Count];
    FARFOLD_UNROLL
    for (int s = 0; s < Count; ++s) {
      sources[s] = job.sources + std::int64_t{job.neighbours[first + s].row} * job.source_stride;
      factors[s] = hn::Set(Tag<Widened<T>>(), job.neighbours[first + s].factor);
    }
    T* const sums = job.sums + first / Count * job.width;
    for (int a = 0; a < job.width; a += lanes<T>) {
      Vector<T> v[Count];
      FARFOLD_UNROLL
      for (int s = 0; s < Count; ++s) v[s] = hn::Load(d, sources[s] + a);
      combine<T>(v, factors);
      FARFOLD_UNROLL
      for (int m = 0; m < Count; ++m) hn::Store(v[m], d, sums + m * plane + a);
    }
  }
}

template <class T>
void sum(NeighbourSums<T> job) {
  (job.count == 2 ? sum_fixed<2, T> : job.count == 4 ? sum_fixed<4, T> : sum_fixed<8, T>)(job);
}

}  // namespace
}  // namespace farfold::detail::cpu::HWY_NAMESPACE
