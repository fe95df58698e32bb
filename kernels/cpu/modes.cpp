#include "cpu/modes.hpp"

#include <algorithm>
#include <bit>

#include "cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/modes.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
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

/// The power of two at or below `size`, kept where it and its inverse are normal.
double unit_below(double size) {
  const std::uint64_t exponent = std::bit_cast<std::uint64_t>(size) >> 52 & 0x7ff;
  return std::bit_cast<double>(std::clamp<std::uint64_t>(exponent, 1, 2045) << 52);
}

double shorten_rows(FamilyRows<const double> from, int count, FamilyRows<float> to) {
  const Tag<double> d;
  const hn::Rebind<float, Tag<double>> short_tag;
  auto largest = hn::Zero(d);
  for (int row = 0; row < count; ++row) {
    for (int a = 0; a < to.width; a += lanes<double>) {
      largest = hn::Max(largest, hn::Abs(hn::Load(d, from[row] + a)));
    }
  }
  const double unit = unit_below(hn::GetLane(hn::MaxOfLanes(d, largest)));
  const auto inverse = hn::Set(d, 1 / unit);
  for (int row = 0; row < count; ++row) {
    for (int a = 0; a < to.width; a += lanes<double>) {
      const auto value = hn::Mul(hn::Load(d, from[row] + a), inverse);
      hn::Store(hn::DemoteTo(short_tag, value), short_tag, to[row] + a);
    }
  }
  return unit;
}

template <int Count, class T>
void sum_fixed(NeighbourSums<T> job) {
  const Tag<T> d;
  for (std::size_t first = 0; first < job.neighbours.size(); first += Count) {
    const T* sources[Count];
    Vector<T> factors[Count];
    FARFOLD_UNROLL
    for (int s = 0; s < Count; ++s) {
      sources[s] = job.sources + std::int64_t{job.neighbours[first + s].row} * job.source_stride;
      factors[s] = hn::Set(d, job.neighbours[first + s].factor);
    }
    T* const sums = job.sums + first * job.width;
    for (int a = 0; a < job.width; a += lanes<T>) {
      Vector<T> v[Count];
      FARFOLD_UNROLL
      for (int s = 0; s < Count; ++s) v[s] = hn::Mul(factors[s], hn::Load(d, sources[s] + a));
      hadamard_vectors(v);
      FARFOLD_UNROLL
      for (int m = 0; m < Count; ++m) hn::Store(v[m], d, sums + m * job.width + a);
    }
  }
}

template <class T>
void sum(const NeighbourSums<T>& job) {
  (job.count == 2 ? sum_fixed<2, T> : job.count == 4 ? sum_fixed<4, T> : sum_fixed<8, T>)(job);
}

constexpr auto& transform_float = transform<float>;
constexpr auto& transform_double = transform<double>;
constexpr auto& sum_float = sum<float>;
constexpr auto& sum_double = sum<double>;

}  // namespace
}  // namespace farfold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace farfold::detail::cpu {

HWY_EXPORT(transform_float);
HWY_EXPORT(transform_double);
HWY_EXPORT(shorten_rows);
HWY_EXPORT(sum_float);
HWY_EXPORT(sum_double);

void transform_siblings(const FamilyRows<float>& rows, const float* signs, Direction direction) {
  HWY_DYNAMIC_DISPATCH(transform_float)(rows, signs, direction);
}

void transform_siblings(const FamilyRows<double>& rows, const double* signs, Direction direction) {
  HWY_DYNAMIC_DISPATCH(transform_double)(rows, signs, direction);
}

double shorten(const FamilyRows<const double>& from, int count, const FamilyRows<float>& to) {
  return HWY_DYNAMIC_DISPATCH(shorten_rows)(from, count, to);
}

void sum_neighbours(const NeighbourSums<float>& job) { HWY_DYNAMIC_DISPATCH(sum_float)(job); }

void sum_neighbours(const NeighbourSums<double>& job) { HWY_DYNAMIC_DISPATCH(sum_double)(job); }

}  // namespace farfold::detail::cpu
#endif
