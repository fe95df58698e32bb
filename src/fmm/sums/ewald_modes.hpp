#pragma once

// The smooth part of Ewald's sum, over the modes of a box, as steps for `for_each_row`.

#include <cmath>
#include <numbers>

#include "fmm/sums/ewald_chunk.hpp"

namespace farfold::detail {

/// exp(i angle). Results pass through variables: GCC 12 builds `p = {...}` in place, over its
/// operands.
template <class N>
struct Phase {
  N cosine, sine;

  FARFOLD_HOST_DEVICE Phase operator*(const Phase& b) const {
    const N real = cosine * b.cosine - sine * b.sine;
    const N imaginary = cosine * b.sine + sine * b.cosine;
    return {real, imaginary};
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE Phase power(int exponent) const {
    if (exponent == 0) return {1, 0};
    int bit = 1;
    while (2 * bit <= exponent) bit *= 2;
    Phase result = *this;
    for (bit /= 2; bit != 0; bit /= 2) {
      const Phase root = result;
      result.cosine = root.cosine * root.cosine - root.sine * root.sine;
      result.sine = (root.cosine + root.cosine) * root.sine;
      if ((exponent & bit) != 0) result = result * *this;
    }
    return result;
  }
};

/// The modes of a box. A mode stands for 8 products of one cosine or sine an axis, which are
/// numbered by the axes that have the sine, with x = 4. A tile is a run of modes along z.
struct ModeGrid {
  static constexpr int tile_modes = 8;
  static constexpr int tile_values = 8 * tile_modes;

  Split split;
  double wavenumbers[3];  ///< of the first mode
  double periods[3];      ///< of the first mode, as the points have them
  int tiles[3];

  [[nodiscard]] FARFOLD_HOST_DEVICE int tile_count() const {
    return tiles[0] * tiles[1] * tiles[2];
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double square(const int (&mode)[3]) const {
    const double k[3] = {mode[0] * wavenumbers[0], mode[1] * wavenumbers[1],
                         mode[2] * wavenumbers[2]};
    return k[0] * k[0] + k[1] * k[1] + k[2] * k[2];
  }

  /// Finds a tile's first mode, and returns whether any of the tile counts.
  FARFOLD_HOST_DEVICE bool locate(int tile, int (&mode)[3]) const {
    mode[0] = tile % tiles[0];
    mode[1] = tile / tiles[0] % tiles[1];
    mode[2] = tile / tiles[0] / tiles[1] * tile_modes;
    return split.holds(square(mode));
  }

  /// Of the first mode.
  [[nodiscard]] FARFOLD_HOST_DEVICE Phase<double> phase(double distance, int axis) const {
    const double turns = distance / periods[axis];
    const Number<double> angle = 2 * std::numbers::pi * (turns - std::rint(turns));
    return {cos(angle).raw, sin(angle).raw};
  }

  /// Calls `visit(index, factor of x and y, factor of z)` for the products of a tile at a point.
  template <class N, class Visit>
  FARFOLD_HOST_DEVICE static void each_product(const Phase<N> (&first)[3], const int (&mode)[3],
                                               const N& weight, const Visit& visit) {
    const Phase<N> x = first[0].power(mode[0]);
    const Phase<N> y = first[1].power(mode[1]);
    const N cosine = weight * x.cosine;
    const N sine = weight * x.sine;
    const N xy[4] = {cosine * y.cosine, cosine * y.sine, sine * y.cosine, sine * y.sine};
    const N twice = first[2].cosine + first[2].cosine;
    Phase<N> z = first[2].power(mode[2]);
    Phase<N> next = z * first[2];
    FARFOLD_IN_REGISTERS
    for (int m = 0; m < tile_modes; ++m) {
      FARFOLD_IN_REGISTERS
      for (int i = 0; i < 4; ++i) {
        visit(8 * m + 2 * i, xy[i], z.cosine);
        visit(8 * m + 2 * i + 1, xy[i], z.sine);
      }
      const Phase<N> after = {twice * next.cosine - z.cosine, twice * next.sine - z.sine};
      z = next;
      next = after;
    }
  }
};

/// Gives a chunk its sources and their phases. A row is a source.
struct FillChunk {
  static constexpr int lanes = 1;

  PointArray points;
  SourceValues values;
  std::int64_t first, count;
  double inverse_cutoff;
  ModeGrid grid;
  const Point* origin;
  SourceChunk chunk;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int64_t source = first + (row < count ? row : count - 1);
    for (int axis = 0; axis < 3; ++axis) {
      const double x = points.coordinate(source, axis);
      const Phase<double> phase = grid.phase(x - (*origin)[axis], axis);
      chunk.column(axis)[row] = x;
      chunk.column(SourceChunk::first_phase + 2 * axis)[row] = phase.cosine;
      chunk.column(SourceChunk::first_phase + 2 * axis + 1)[row] = phase.sine;
    }
    const std::int64_t item = values.order != nullptr ? values.order[source] : source;
    const auto read = [&](const ValueArray& array, int component, int value) {
      return row < count ? array.read(item, component, value) : 0;
    };
    int next = SourceChunk::first_input;
    for (int component = 0; component < values.components; ++component) {
      chunk.column(next++)[row] = read(values.charges, component, 0);
      for (int axis = 0; values.dipoles.first != nullptr && axis < 3; ++axis) {
        chunk.column(next++)[row] = inverse_cutoff * read(values.dipoles, component, axis);
      }
    }
  }
};

/// The structure factors. A row is [slice][input][tile].
struct SumModes {
  static constexpr int lanes = 32;

  SourceChunk chunk;
  int slices;
  int inputs;
  ModeGrid grid;
  double* partial;  ///< [row][mode][product]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    run<Number<double>>(row, lane, width);
  }

  template <class N>
  FARFOLD_HOST_DEVICE void run(std::int64_t row, int lane, int width) const {
    double* const to = partial + row * ModeGrid::tile_values;
    int mode[3];
    if (!grid.locate(static_cast<int>(row % grid.tile_count()), mode)) {
      for (int i = lane; chunk.is_first && i < ModeGrid::tile_values; i += width) to[i] = 0;
      return;
    }
    const auto input = static_cast<int>(row / grid.tile_count() % inputs);
    const std::int64_t slice = row / grid.tile_count() / inputs;
    struct Source {
      Phase<N> phases[3];
      N value;
    };
    const auto load = [&](int at) {
      const auto phase = [&](int axis) {
        const double* const cosines = chunk.column(SourceChunk::first_phase + 2 * axis) + at;
        return Phase<N>{N::load(cosines), N::load(cosines + chunk.stride)};
      };
      return Source{{phase(0), phase(1), phase(2)},
                    N::load(chunk.column(SourceChunk::first_input + input) + at)};
    };
    N sums[ModeGrid::tile_values] = {};
    const int end = chunk.slice_begin(slice + 1, slices);
    int at = chunk.slice_begin(slice, slices) + lane;
    // So many sums leave room for few warps, which must load ahead.
    for (Source next = load(at); at < end;) {
      const Source source = next;
      at += width * N::lanes;
      if (at < end) next = load(at);
      ModeGrid::each_product(source.phases, mode, source.value,
                             [&](int i, const N& xy, const N& z) { sums[i] += xy * z; });
    }
    chunk.deposit<ModeGrid::tile_values>([&](int i) { return sums[i]; }, lane, width, to);
  }
};

/// Turns structure factors into the coefficients of each value of the field. A row is a mode.
///
/// Along open axes the kernel is cut off at `reach`, beyond all pairs, and the modes' period keeps
/// its images away from them.
struct WeighModes {
  static constexpr int lanes = 1;

  ModeGrid grid;
  bool is_open[3];
  double reach;
  int components;
  bool dipoles;
  int derivatives;
  const double* factors;  ///< [component][input][row][product]
  double* coefficients;   ///< [component][value][row][product]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    int mode[3];
    if (!grid.locate(static_cast<int>(row / ModeGrid::tile_modes), mode)) return;
    mode[2] += static_cast<int>(row % ModeGrid::tile_modes);
    const std::int64_t stride = std::int64_t{grid.tile_count()} * ModeGrid::tile_values;
    const auto derivative = [&](const Products& of, int axis) {
      const int bit = 4 >> axis;
      const double k = mode[axis] * grid.wavenumbers[axis];
      Products result;
      for (int i = 0; i < 8; ++i) result.values[i] = ((i & bit) == 0 ? k : -k) * of.values[i ^ bit];
      return result;
    };
    const auto read = [&](int input) {
      Products result;
      for (int i = 0; i < 8; ++i) result.values[i] = factors[input * stride + 8 * row + i];
      return result;
    };

    Products sources[3];
    Products divergence = {};
    for (int c = 0; c < components; ++c) {
      sources[c] = read(dipoles ? 4 * c : c);
      for (int axis = 0; dipoles && axis < 3; ++axis) {
        sources[c].add(-1, derivative(read(4 * c + 1 + axis), axis));
      }
      divergence.add(1, derivative(sources[c], c));
    }
    const double square = grid.square(mode);
    const double weight = grid.split.holds(square) ? weight_of(mode) : 0;
    double* to = coefficients + 8 * row;
    for (int c = 0; c < components; ++c) {
      Products field = {};
      field.add(components == 1 ? weight : 2 * weight, sources[c]);
      if (components != 1 && square != 0) {
        field.add(2 * weight * (1 / square - grid.split.window_slope(square)),
                  derivative(divergence, c));
      }
      for (int value = 0; value < field_values(derivatives); ++value, to += stride) {
        Products result = field;
        if (value > 0) result = derivative(result, value < 4 ? value - 1 : first_axis(value));
        if (value > 3) result = derivative(result, second_axis(value));
        for (int i = 0; i < 8; ++i) to[i] = result.values[i];
      }
    }
  }

 private:
  struct Products {
    double values[8];

    FARFOLD_HOST_DEVICE void add(double factor, const Products& other) {
      for (int i = 0; i < 8; ++i) values[i] += factor * other.values[i];
    }
  };

  /// Of the scalar kernel, with the mode's mirror images.
  [[nodiscard]] FARFOLD_HOST_DEVICE double weight_of(const int (&mode)[3]) const {
    constexpr double pi = std::numbers::pi;
    double weight = grid.split.window(grid.square(mode));
    double decay = grid.split.kappa * grid.split.kappa;
    double across = 0;
    int open_axes = 0;
    int open_mode = 0;
    double length = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double first = grid.wavenumbers[axis];
      weight *= first / (mode[axis] == 0 ? 2 * pi : pi);
      (is_open[axis] ? across : decay) += mode[axis] * first * mode[axis] * first;
      if (is_open[axis]) {
        ++open_axes;
        open_mode = mode[axis];
      } else {
        length = 2 * pi / first;
      }
    }
    // With a background, the mean cancels that of the short range.
    if (open_axes == 0)
      return weight * 4 * pi * (decay == 0 ? grid.split.window_slope(0) : 1 / decay);
    decay = std::sqrt(decay) * reach;
    return weight * reach * reach *
           (open_axes == 1 ? interval_transform(open_mode, decay)
                           : disc_transform(std::sqrt(across) * reach, decay, length / reach));
  }
};

/// Adds the two parts. A row is one value of one target, counted from `first_row`.
struct FinishEwald {
  static constexpr int lanes = 32;

  ModeGrid grid;
  const Point* targets;
  std::int64_t first_row;
  int values, values_a_component;
  const double* coefficients;
  const double* short_range;  ///< [slice][row]; may be `fields` if there is one slice
  int slices;
  std::int64_t length;
  double inverse_cutoff;
  double* fields;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    row += first_row;
    const auto value = static_cast<int>(row % values);
    const auto phase = [&](int axis) {
      return grid.phase(targets[row / values][axis] - targets[0][axis], axis);
    };
    const Phase<double> phases[3] = {phase(0), phase(1), phase(2)};
    double sum = 0;
    for (int tile = lane; tile < grid.tile_count(); tile += width) {
      int mode[3];
      if (!grid.locate(tile, mode)) continue;
      const double* const from =
          coefficients + (std::int64_t{value} * grid.tile_count() + tile) * ModeGrid::tile_values;
      double along_z[4] = {};
      double across[4];
      ModeGrid::each_product(phases, mode, 1.0, [&](int i, double xy, double z) {
        along_z[i / 2 % 4] += from[i] * z;
        across[i / 2 % 4] = xy;
      });
      for (int i = 0; i < 4; ++i) sum += along_z[i] * across[i];
    }
    for (int slice = lane; slice < slices; slice += width) sum += short_range[slice * length + row];
    sum = row_sum(sum) * inverse_cutoff;
    if (value % values_a_component > 0) sum *= inverse_cutoff;
    if (value % values_a_component > 3) sum *= inverse_cutoff;
    if (lane == 0) fields[row] = sum;
  }
};

}  // namespace farfold::detail
