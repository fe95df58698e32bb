#pragma once

// The steps of fmm/images/image_field.cpp, for `for_each_row`. Inputs and fields are as in
// `DirectJob`, and expansions are [component][node].

#include <cstdint>

#include "m2l/for_each_row.hpp"

namespace farfold::detail {

/// Adds up the multipoles of each bin's pieces. A row is a value of a bin.
template <class Real>
struct SumPieces {
  static constexpr int lanes = 1;

  const std::int32_t* first_piece;
  int size;  ///< of an expansion
  const Real* pieces;
  double* bins;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int64_t bin = row / size;
    const Real* const values = pieces + (row - bin * size);
    double sum = 0;
    for (std::int64_t piece = first_piece[bin]; piece < first_piece[bin + 1]; ++piece) {
      sum += values[piece * size];
    }
    bins[row] = sum;
  }
};

/// The numbers of the copies and the proxies.
struct ImageNumbers {
  std::int32_t copies;
  int nodes;
  int components;
  int values;  ///< of a component at a point

  /// Among the boxes' expansions.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t node_of(std::int32_t proxy, int component) const {
    return (std::int64_t{proxy / nodes} * components + component) * nodes + proxy % nodes;
  }
};

/// Gives the images their inputs. A row is a place in their tree.
template <class Real>
struct FillImages : ImageNumbers {
  static constexpr int lanes = 1;

  const std::int32_t* order;
  const std::int32_t* originals;
  const Real* of_points;
  const double* boxes;
  Real* inputs;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int32_t image = order[row];
    const int size = components * values;
    for (int i = 0; i < size; ++i) {
      inputs[row * size + i] = image < copies ? of_points[std::int64_t{originals[image]} * size + i]
                               : i % values == 0
                                   ? static_cast<Real>(boxes[node_of(image - copies, i / values)])
                                   : 0;
    }
  }
};

/// Gives the copies the cores of their points. A row is a place in their tree.
struct CopyCores {
  static constexpr int lanes = 1;

  std::int32_t copies;
  const std::int32_t* order;
  const std::int32_t* originals;
  const double* of_points;
  double* cores;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    cores[row] = order[row] < copies ? of_points[originals[order[row]]] : 0;
  }
};

/// Takes the proxies' potentials as the locals of their boxes. A row is a proxy.
template <class Real>
struct ReadProxies : ImageNumbers {
  static constexpr int lanes = 1;

  const Real* fields;  ///< by the images' numbers
  double* boxes;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    for (int component = 0; component < components; ++component) {
      boxes[node_of(static_cast<std::int32_t>(row), component)] =
          fields[((copies + row) * components + component) * values];
    }
  }
};

/// Adds the copies' fields to their points'. A row is a point.
template <class Real>
struct AddCopies {
  static constexpr int lanes = 1;

  const std::int32_t* first_copy;
  int size;            ///< of a point's fields
  const Real* fields;  ///< by the images' numbers
  Real* of_points;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int64_t begin = first_copy[row];
    const std::int64_t end = first_copy[row + 1];
    for (int i = 0; begin != end && i < size; ++i) {
      double sum = of_points[row * size + i];
      for (std::int64_t copy = begin; copy < end; ++copy) sum += fields[copy * size + i];
      of_points[row * size + i] = static_cast<Real>(sum);
    }
  }
};

}  // namespace farfold::detail
