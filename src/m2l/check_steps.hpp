#pragma once

// The steps of `for_each_row` that measure a product's error.

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "expansions.hpp"
#include "farfold/interaction_arrays.hpp"
#include "m2l/norm.hpp"
#include "operators/sketch.hpp"

namespace farfold::detail {

/// Points a table's entries at consecutive expansions, and leaves those that are null.
template <class Real>
struct RedirectTable {
  static constexpr int lanes = 1;

  Real** table;
  Expansions<Real> expansions;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    if (table[row] != nullptr) table[row] = expansions[row];
  }
};

/// The norm of each box's expansion. It is NaN if a value is NaN or Inf, and finite otherwise.
template <class Real>
struct BoxNorms {
  static constexpr int lanes = 32;

  const std::int32_t* cells;
  Expansions<const Real> expansions;
  double* norms;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t box, int lane, int width) const {
    const Real* const values = expansions[cells[box]];
    const int length = values == nullptr ? 0 : expansions.length;
    double found = row_norm(0, length, lane, width, [&](std::int64_t i) { return values[i]; });
    if (!(found < DBL_MAX)) {  // alike on all lanes
      double zero = 0;
      for (int i = lane; i < length; i += width) zero += 0 * values[i];
      found = DBL_MAX + row_sum(zero);
    }
    if (lane == 0) norms[box] = found;
  }
};

/// What draws samples to a family of targets.
struct FamilyNorms {
  double result;
  /// Of the finite multipoles within its reach, or 0 if none of its locals is wanted.
  double sources;
};

template <class Real>
struct SurveyFamilies {
  static constexpr int lanes = 32;

  InteractionArrays lists;
  Expansions<Real> locals;
  const double* source_norms;  ///< [box]
  const double* target_norms;
  FamilyNorms* families;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t family, int lane, int width) const {
    Norm result;
    Norm sources;
    const auto reach = [&](std::int64_t box) {
      if (box >= 0 && source_norms[box] > 0) sources.add(source_norms[box]);
    };
    bool wanted = false;
    for (int octant = 0; octant < 8; ++octant) {
      const auto box = static_cast<std::int32_t>(8 * family + octant);
      if (locals[lists.target_cells[box]] == nullptr) continue;
      wanted = true;
      result.add(target_norms[box]);
      if (lists.listed == nullptr) continue;
      for (int d = lane; d < offset_count; d += width) reach(lists.source_box(box, d));
    }
    for (int place = lane; wanted && lists.listed == nullptr && place < 27; place += width) {
      const std::int64_t near = place == 13 ? -1 : lists.neighbours[27 * family + place];
      for (int octant = 0; near >= 0 && octant < 8; ++octant) reach(8 * near + octant);
    }
    const double reached = std::fmin(sources.of_row(), DBL_MAX);
    if (lane == 0) families[family] = {result.value(), reached};
  }
};

/// One probe of one local.
struct ProbeSample {
  std::int32_t family;
  std::int32_t turn;  ///< chooses among its wanted cells
  int probe;
  const double* sketch;
  /// Keeps the sums over multipoles in range.
  double shrink;
};

/// A part of a sample's sums.
struct SampleSums {
  double exact;  ///< times `shrink`, and without the sketch's factor and the scale
  double terms;  ///< likewise, and squared
  double found;
  int cells;  ///< that the sample was chosen among
};

/// A row is some of a sample's offsets.
template <class Real>
struct SumSamples {
  static constexpr int lanes = 32;
  static constexpr int parts = 16;

  InteractionArrays lists;
  Expansions<const Real> multipoles;
  Expansions<Real> locals;
  const ProbeSample* samples;
  SampleSums* sums;  ///< [sample][part]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const ProbeSample sample = samples[row / parts];
    const auto part = static_cast<int>(row % parts);
    std::int32_t boxes[8] = {};
    int cells = 0;
    for (std::int32_t box = 8 * sample.family; box < 8 * sample.family + 8; ++box) {
      if (locals[lists.target_cells[box]] != nullptr) boxes[cells++] = box;
    }
    const std::int32_t box = boxes[cells == 0 ? 0 : sample.turn % cells];
    const SketchLayout layout{multipoles.length, locals.length};

    double exact = 0;
    double terms = 0;
    for (int offset = part; offset < offset_count; offset += parts) {
      const std::int32_t source = lists.source_box(box, offset);
      const Real* const multipole = source < 0 ? nullptr : multipoles[lists.source_cells[source]];
      if (multipole == nullptr) continue;
      const double* const products = sample.sketch + layout.products(sample.probe, offset);
      const double* const norms = sample.sketch + layout.norms(offset);
#ifndef __CUDACC__
#pragma omp simd reduction(+ : exact, terms)
#endif
      for (int i = lane; i < layout.inputs; i += width) {
        const double value = sample.shrink * multipole[i];
        exact += value * products[i];
        terms += (value * norms[i]) * (value * norms[i]);
      }
    }
    const Real* const local = locals[lists.target_cells[box]];
    const double* const probe = sample.sketch + layout.probe(sample.probe);
    double found = 0;
    for (int i = lane; part == 0 && i < layout.outputs; i += width) found += probe[i] * local[i];
    const SampleSums all{row_sum(exact), row_sum(terms), row_sum(found), cells};
    if (lane == 0) sums[row] = all;
  }
};

}  // namespace farfold::detail
