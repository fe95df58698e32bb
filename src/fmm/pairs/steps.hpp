#pragma once

// The steps of fmm/pairs/corrections.cpp, for `for_each_row`.

#include <cstdint>

#include "farfold/p2p/job.hpp"
#include "fmm/arrays/scramble.hpp"
#include "fmm/arrays/virial_steps.hpp"
#include "m2l/for_each_row.hpp"

namespace farfold::detail {

/// A row is a target.
struct PickCores {
  static constexpr int lanes = 1;

  const double* cores;  ///< null if one serves `all`
  double all;
  const std::int32_t* places;
  double* picked;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    picked[row] = cores == nullptr ? all : cores[places != nullptr ? places[row] : row];
  }
};

/// Negates the inputs of about half the sources, and of others for each `seed`. A row is a value.
struct FlipSigns {
  static constexpr int lanes = 1;

  double* inputs;
  int values;  ///< a source
  std::int64_t seed;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    if ((scramble(seed + row / values) & 1) != 0) inputs[row] = -inputs[row];
  }
};

/// A term for `VirialSum::add`: one row, from the gradients of a pass with a `Lever`. An item is a
/// point.
struct LeveredPull {
  const void *charges, *fields;
  bool is_float;
  int axis;
  double factor;
  const Scale* scale = nullptr;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t point, VirialTerms& terms) const {
    is_float ? add<float>(point, terms) : add<double>(point, terms);
  }

 private:
  template <class Real>
  FARFOLD_HOST_DEVICE void add(std::int64_t point, VirialTerms& terms) const {
    const Field<Real> field = static_cast<const Field<Real>*>(fields)[point];
    if (field.values[1] == 0 && field.values[2] == 0 && field.values[3] == 0) return;
    const double unit = scale != nullptr ? scale->fields : 1;
    terms.add(factor * unit * static_cast<const Real*>(charges)[point],
              {axis == 0 ? 1.0 : 0, axis == 1 ? 1.0 : 0, axis == 2 ? 1.0 : 0},
              {unit * field.values[1], unit * field.values[2], unit * field.values[3]});
  }
};

}  // namespace farfold::detail
