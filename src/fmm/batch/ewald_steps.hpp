#pragma once

// The steps of Ewald's sum (fmm/sums/ewald_sum.cpp) for many systems at once. Each system has one
// chunk and one slice.

#include <array>
#include <cstdint>

#include "fmm/batch/systems.hpp"
#include "fmm/sums/ewald_modes.hpp"
#include "fmm/sums/ewald_short_range.hpp"
#include "fmm/sums/ewald_virial.hpp"
#include "tree/search.hpp"

namespace farfold::detail {

struct EwaldSystem : System {
  ShortRangeJob pairs;  ///< from `EwaldSum::short_range`; its `partial` are the fields
  EwaldSpectrum spectrum;
  // For one pass.
  const SmoothPart* smooth = nullptr;
  bool* counts = nullptr;
  double *factors = nullptr, *coefficients = nullptr;
  double *virial_pairs = nullptr, *virial_waves = nullptr, *virial = nullptr;
};

/// What a step's rows are multiples of.
enum class Unit { granules, tiles, targets, blocks, systems };
/// [unit]: those of all earlier systems.
using UnitCounts = std::array<std::int32_t, 5>;

/// Runs `part(system)`, which is a step, for each system.
template <class Part>
struct ForSystems {
  static constexpr int lanes = Part::lanes;
  static constexpr int least_blocks = least_blocks_of<Part>;

  const EwaldSystem* systems;
  const UnitCounts* before;
  std::int32_t count;
  int rows_a_unit;
  Part part;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const EwaldSystem& system = locate(row);
    part(system)(row, lane, width);
  }

  template <class N>
  void run(std::int64_t row, int lane, int width) const {
    const EwaldSystem& system = locate(row);
    part(system).template run<N>(row, lane, width);
  }

 private:
  /// Makes the row one of the system's own.
  FARFOLD_HOST_DEVICE const EwaldSystem& locate(std::int64_t& row) const {
    const auto first_row = [&](std::int32_t i) {
      return std::int64_t{before[i][static_cast<int>(Part::unit)]} * rows_a_unit;
    };
    const std::int32_t index =
        partition_point(0, count, [&](std::int32_t i) { return first_row(i) <= row; }) - 1;
    row -= first_row(index);
    return systems[index];
  }
};

FARFOLD_HOST_DEVICE inline SourceValues values_of(const EwaldSystem& system, SourceValues values) {
  values.charges.skip(system.sources.first);
  values.dipoles.skip(system.sources.first);
  return values;
}

struct ChunkOf {
  static constexpr int lanes = FillChunk<double>::lanes;
  static constexpr Unit unit = Unit::granules;

  SourceValues values;

  FARFOLD_HOST_DEVICE FillChunk<double> operator()(const EwaldSystem& system) const {
    return {values_of(system, values), {}, 0, system.pairs.inverse_cutoff, system.spectrum.grid,
            system.pairs.chunk};
  }
};

struct FactorsOf {
  static constexpr int lanes = SumModes<double>::lanes;
  static constexpr Unit unit = Unit::tiles;

  int inputs;

  FARFOLD_HOST_DEVICE SumModes<double> operator()(const EwaldSystem& system) const {
    return {system.pairs.chunk, 1, inputs, system.spectrum.grid, system.factors, system.counts};
  }
};

template <class Sum>
struct ShortRangeOf {
  static constexpr int lanes = 32;
  static constexpr int least_blocks =
      std::is_same_v<Sum, SumShortRange<1, 0>> || std::is_same_v<Sum, SumShortRange<1, 1>> ? 3 : 1;
  static constexpr Unit unit = Unit::targets;

  struct Step {
    const EwaldSystem& system;

    FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
      run<Number<double>>(row, lane, width);
    }

    template <class N>
    FARFOLD_HOST_DEVICE void run(std::int64_t row, int lane, int width) const {
      double* const to =
          std::is_same_v<Sum, SumShortVirial> ? system.virial_pairs : system.pairs.partial;
      Sum::template sum<N>(system.pairs, *system.smooth, to, row, lane, width);
    }
  };

  FARFOLD_HOST_DEVICE Step operator()(const EwaldSystem& system) const { return {system}; }
};

struct CoefficientsOf {
  static constexpr int lanes = WeighModes::lanes;
  static constexpr Unit unit = Unit::tiles;

  int components, derivatives;

  FARFOLD_HOST_DEVICE WeighModes operator()(const EwaldSystem& system) const {
    return {system.spectrum, components, system.pairs.dipoles, derivatives, system.coefficients};
  }
};

struct FieldsOf {
  static constexpr int lanes = FinishManyTargets::lanes;
  static constexpr int least_blocks = 2;
  static constexpr Unit unit = Unit::blocks;

  int values, values_a_component;

  FARFOLD_HOST_DEVICE FinishEwald operator()(const EwaldSystem& system) const {
    const ShortRangeJob& pairs = system.pairs;
    return {system.spectrum.grid,
            pairs.targets,
            pairs.target_count,
            {},
            values,
            values_a_component,
            system.counts,
            system.coefficients,
            pairs.partial,
            1,
            pairs.inverse_cutoff,
            false,
            pairs.partial};
  }
};

struct VirialWavesOf {
  static constexpr int lanes = WeighVirial::lanes;
  static constexpr Unit unit = Unit::tiles;

  FARFOLD_HOST_DEVICE WeighVirial operator()(const EwaldSystem& system) const {
    return {system.spectrum, system.virial_waves};
  }
};

struct VirialOf {
  static constexpr int lanes = FinishEwaldVirial::lanes;
  static constexpr Unit unit = Unit::systems;

  SourceValues values;

  FARFOLD_HOST_DEVICE FinishEwaldVirial operator()(const EwaldSystem& system) const {
    return {values_of(system, values),
            system.pairs.target_count,
            1,
            system.spectrum.stride() / 2,
            system.virial_pairs,
            system.virial_waves,
            system.pairs.inverse_cutoff,
            system.virial};
  }
};

}  // namespace farfold::detail
