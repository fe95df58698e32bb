#pragma once

// The step of fmm/images/proxies.cpp, for `for_each_row`.

#include <cstdint>

#include "m2l/for_each_row.hpp"

namespace farfold::detail {

struct AxisTerm {
  std::int32_t input, matrix;
};

/// Sets expansions to sums of others, each times a matrix along one axis. A row is a line of nodes
/// along it, as [expansion][component][line].
template <class Real>
struct ApplyAlongAxis {
  static constexpr int lanes = 8;

  const std::int32_t* begins;  ///< [expansion]: its first term
  const AxisTerm* terms;
  const double* matrices;  ///< [matrix][to][from]
  int order;
  int axis;
  bool transposed;
  int components;
  const double* inputs;
  Real* outputs;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const int p = order;
    const std::int64_t expansion = row / (components * p * p);
    const auto line = static_cast<int>(row - expansion * components * p * p);
    const int stride = axis == 0 ? p * p : axis == 1 ? p : 1;
    const int first = line / stride * stride * p + line % stride;
    const std::int64_t size = components * p * p * p;
    for (int to = lane; to < p; to += width) {
      double sum = 0;
      for (std::int32_t term = begins[expansion]; term < begins[expansion + 1]; ++term) {
        const double* const input = inputs + terms[term].input * size + first;
        const double* const weights =
            matrices + (std::int64_t{terms[term].matrix} * p * p + (transposed ? to : to * p));
        for (int from = 0; from < p; ++from) {
          sum += weights[transposed ? from * p : from] * input[from * stride];
        }
      }
      outputs[expansion * size + first + to * stride] = static_cast<Real>(sum);
    }
  }
};

}  // namespace farfold::detail
