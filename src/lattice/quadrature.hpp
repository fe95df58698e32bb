#pragma once

#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace farfold::detail {

struct QuadratureNode {
  double t, weight;
};

/// Appends a Gauss-Legendre rule of `n` nodes, from the highest down.
inline void add_panel(double low, double high, std::vector<QuadratureNode>& nodes, int n = 12) {
  for (int i = 0; i < n; ++i) {
    double x = std::cos(std::numbers::pi * (i + 0.75) / (n + 0.5));
    double slope = 0;
    for (int step = 0; step < 6; ++step) {
      double before = 1;
      double value = x;
      for (int k = 2; k <= n; ++k) {
        before = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * before) / k);
      }
      slope = n * (x * value - before) / (x * x - 1);
      x -= value / slope;
    }
    nodes.push_back(
        {low + (high - low) * (x + 1) / 2, (high - low) / ((1 - x * x) * slope * slope)});
  }
}

}  // namespace farfold::detail
