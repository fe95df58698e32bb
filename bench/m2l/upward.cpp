#include "m2l/upward.hpp"

#include <algorithm>
#include <utility>

namespace farfold::bench {

inline Upward::Axis Upward::lagrange(int order, double x) const {
  Axis values{};
  double below = 1;
  for (int i = 0; i < order; ++i) {
    values[i] = scales_[i] * below;
    below *= x - roots_[i];
  }
  double above = 1;
  for (int i = order - 1; i >= 0; --i) {
    values[i] *= above;
    above *= x - roots_[i];
  }
  return values;
}

template <int order>
void Upward::add_charge_of(const Upward& upward, const Charge& charge, double* multipole) {
  const Axis x = upward.lagrange(order, charge.place[0]);
  const Axis y = upward.lagrange(order, charge.place[1]);
  const Axis z = upward.lagrange(order, charge.place[2]);
  std::array<double, order * order> plane;
  for (int j = 0; j < order; ++j) {
    for (int k = 0; k < order; ++k) plane[j * order + k] = y[j] * z[k];
  }
  for (int i = 0; i < order; ++i) {
    const double weight = charge.value * x[i];
#pragma omp simd
    for (int jk = 0; jk < order * order; ++jk)
      multipole[i * order * order + jk] += weight * plane[jk];
  }
}

Upward::Upward(int order) : order_(order), roots_(chebyshev_nodes(order)) {
  for (int i = 0; i < order; ++i) {
    scales_[i] = 1;
    for (int j = 0; j < order; ++j) {
      if (j != i) scales_[i] /= roots_[i] - roots_[j];
    }
  }
  for (int i = 0; i < order; ++i) {
    halves_[0][i] = lagrange(order, (roots_[i] - 1) / 2);
    halves_[1][i] = lagrange(order, (roots_[i] + 1) / 2);
  }
  add_charge_ = [order]<int... steps>(std::integer_sequence<int, steps...>) {
    return std::array{&add_charge_of<min_order + steps>...}[order - min_order];
  }(std::make_integer_sequence<int, max_order - min_order + 1>{});
}

void Upward::add_rotated(int half, const double* in, double* out) const {
  const int plane = order_ * order_;
  for (int to = 0; to < order_; ++to) {
    for (int from = 0; from < order_; ++from) {
      const double weight = halves_[half][from][to];
      for (int rest = 0; rest < plane; ++rest) {
        out[to * plane + rest] += weight * in[rest * order_ + from];
      }
    }
  }
}

void Upward::add_child(int octant, const double* child, double* parent) const {
  Expansion zxy;
  Expansion yzx;
  std::fill_n(zxy.begin(), nodes(), 0.0);
  std::fill_n(yzx.begin(), nodes(), 0.0);
  add_rotated(octant & 1, child, zxy.data());
  add_rotated(octant >> 1 & 1, zxy.data(), yzx.data());
  add_rotated(octant >> 2, yzx.data(), parent);
}

}  // namespace farfold::bench
