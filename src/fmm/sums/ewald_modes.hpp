#pragma once

// The smooth part of Ewald's sum, over the modes of a box, as steps for `for_each_row`.

#include <cmath>
#include <numbers>

#include "fmm/arrays/read_ahead.hpp"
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

  [[nodiscard]] FARFOLD_HOST_DEVICE Phase power(unsigned exponent) const {
    Phase result = exponent % 2 == 0 ? Phase{1, 0} : *this;
    Phase square = *this;
    for (exponent /= 2; exponent != 0; exponent /= 2) {
      const Phase root = square;
      square.cosine = root.cosine * root.cosine - root.sine * root.sine;
      square.sine = (root.cosine + root.cosine) * root.sine;
      if (exponent % 2 != 0) result = result * square;
    }
    return result;
  }
};

/// The modes of a box. A mode stands for 8 products of one cosine or sine an axis, which are
/// numbered by the axes that have the sine, with x = 4. A tile is [y][z], of modes.
struct ModeGrid {
  static constexpr int tile_y = 2, tile_z = 4;
  static constexpr int tile_modes = tile_y * tile_z;
  static constexpr int tile_values = 8 * tile_modes;

  Split split;
  double wavenumbers[3];  ///< of the first mode
  double frequencies[3];  ///< likewise, in turns a unit of the points
  int tiles[3];
  PointArray sources;  ///< the first is the origin of the phases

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
    mode[1] = tile / tiles[0] % tiles[1] * tile_y;
    mode[2] = tile / tiles[0] / tiles[1] * tile_z;
    return split.holds(square(mode));
  }

  /// The first mode's angle at a coordinate, within half a turn of 0.
  [[nodiscard]] FARFOLD_HOST_DEVICE double angle(double x, int axis) const {
    constexpr double rounder = 0x1.8p52;
    const double turns = (x - sources.coordinate(0, axis)) * frequencies[axis];
    return 2 * std::numbers::pi * (turns - (turns + rounder - rounder));
  }

  /// Calls `visit(index, factor of x and y, factor of z)` for the products of a tile at a point.
  template <class N, class Visit>
  FARFOLD_HOST_DEVICE static void each_product(const Phase<N> (&first)[3], const int (&mode)[3],
                                               const N& weight, const Visit& visit) {
    Phase<N> z[tile_z];
    z[0] = first[2].power(mode[2]);
    z[1] = z[0] * first[2];
    const N twice = first[2].cosine + first[2].cosine;
    FARFOLD_IN_REGISTERS
    for (int m = 2; m < tile_z; ++m) {
      z[m].cosine = twice * z[m - 1].cosine - z[m - 2].cosine;
      z[m].sine = twice * z[m - 1].sine - z[m - 2].sine;
    }
    const Phase<N> x = first[0].power(mode[0]);
    const N cosine = weight * x.cosine;
    const N sine = weight * x.sine;
    Phase<N> y = first[1].power(mode[1]);
    FARFOLD_IN_REGISTERS
    for (int j = 0; j < tile_y; ++j) {
      const N xy[4] = {cosine * y.cosine, cosine * y.sine, sine * y.cosine, sine * y.sine};
      FARFOLD_IN_REGISTERS
      for (int i = 0; i < 4 * tile_z; ++i) {
        visit(8 * tile_z * j + 2 * i, xy[i % 4], z[i / 4].cosine);
        visit(8 * tile_z * j + 2 * i + 1, xy[i % 4], z[i / 4].sine);
      }
      y = y * first[1];
    }
  }
};

/// Gives a chunk its sources and their phases. A row is a granule.
template <class Real>
struct FillChunk {
  static constexpr int lanes = granule;
  using Chunk = SourceChunk<Real>;

  SourceValues values;
  std::int64_t first, count;
  double inverse_cutoff;
  ModeGrid grid;
  Chunk chunk;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    run<Number<Real>>(row, lane, width);
  }

  template <class N>
  FARFOLD_HOST_DEVICE void run(std::int64_t row, int lane, int width) const {
    const int begin = static_cast<int>(row) * granule;
    Real angles[3][granule / (N::lanes == 1 ? lanes : 1)];
    for (int i = 0; i < granule / width; ++i) {
      const int place = begin + lane + i;
      const std::int64_t source = first + (place < count ? place : count - 1);
      const Point point = grid.sources[source];
      copy_inputs(source, place);
      FARFOLD_IN_REGISTERS
      for (int axis = 0; axis < 3; ++axis) {
        if constexpr (Chunk::first_phase != 0) *chunk.at(place, axis) = point[axis];
        angles[axis][i] = static_cast<Real>(grid.angle(point[axis], axis));
      }
    }
    for (int i = 0; i < granule / width; i += N::lanes) {
      FARFOLD_IN_REGISTERS
      for (int axis = 0; axis < 3; ++axis) {
        const N angle = N::load(&angles[axis][i]);
        chunk.store(begin + lane + i, Chunk::first_phase + 2 * axis, cos(angle));
        chunk.store(begin + lane + i, Chunk::first_phase + 2 * axis + 1, sin(angle));
      }
    }
  }

 private:
  FARFOLD_HOST_DEVICE void copy_inputs(std::int64_t source, int place) const {
    const std::int64_t item = values.order != nullptr ? values.order[source] : source;
    int column = Chunk::first_input;
    const auto put = [&](double value) {
      *chunk.at(place, column++) = static_cast<Real>(place < count ? value : 0);
    };
    for (int component = 0; component < values.components; ++component) {
      put(values.charges.read(item, component));
      for (int axis = 0; values.dipoles.first != nullptr && axis < 3; ++axis) {
        put(inverse_cutoff * values.dipoles.read(item, component, axis));
      }
    }
  }
};

/// The structure factors. A row is [slice][input][tile].
template <class Real>
struct SumModes {
  static constexpr int lanes = 32;
  using Chunk = SourceChunk<Real>;

  Chunk chunk;
  int slices;
  int inputs;
  ModeGrid grid;
  double* partial;  ///< [row][mode][product]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    run<Number<Real>>(row, lane, width);
  }

  template <class N>
  FARFOLD_HOST_DEVICE void run(std::int64_t row, int lane, int width) const {
    double* const to = partial + row * ModeGrid::tile_values;
    int mode[3];
    if (!grid.locate(static_cast<int>(row) % grid.tile_count(), mode)) {
      for (int i = lane; chunk.is_first && i < ModeGrid::tile_values; i += width) to[i] = 0;
      return;
    }
    const int input = static_cast<int>(row) / grid.tile_count() % inputs;
    const int slice = static_cast<int>(row) / grid.tile_count() / inputs;
    struct Source {
      Phase<N> phases[3];
      N value;
    };
    const auto load = [&](int at) {
      const auto column = [&](int index) { return chunk.template load<N>(at, index); };
      const auto phase = [&](int axis) {
        const int first = Chunk::first_phase + 2 * axis;
        return Phase<N>{column(first), column(first + 1)};
      };
      return Source{{phase(0), phase(1), phase(2)}, column(Chunk::first_input + input)};
    };
    N sums[ModeGrid::tile_values] = {};
    // The first sum may be of a few values that recur, whose roundings would add up in float.
    N lost = 0;
    const auto add = [&](int i, const N& xy, const N& z) {
      if (i != 0 || sizeof(Real) == sizeof(double)) {
        sums[i] += xy * z;
        return;
      }
      const N term = xy * z + lost;
      const N before = sums[0];
      sums[0] += term;
      lost = term - (sums[0] - before);
    };
    const int end = chunk.slice_begin(slice + 1, slices);
    int at = chunk.slice_begin(slice, slices) + lane;
    // So many sums leave room for few warps, which must load ahead.
    for (Source next = load(at); at < end;) {
      const Source source = next;
      at += width * N::lanes;
      if (at < end) next = load(at);
      ModeGrid::each_product(source.phases, mode, source.value, add);
    }
    chunk.template deposit<ModeGrid::tile_values>([&](int i) { return sums[i]; }, lane, to);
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
    mode[1] += static_cast<int>(row / ModeGrid::tile_z % ModeGrid::tile_y);
    mode[2] += static_cast<int>(row % ModeGrid::tile_z);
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
      const Number<double> angle = grid.angle(targets[row / values][axis], axis);
      return Phase<double>{cos(angle).raw, sin(angle).raw};
    };
    const Phase<double> phases[3] = {phase(0), phase(1), phase(2)};
    double sum = 0;
    for (int tile = lane; tile < grid.tile_count(); tile += width) {
      int mode[3];
      if (!grid.locate(tile, mode)) continue;
      const double* const from =
          coefficients + (std::int64_t{value} * grid.tile_count() + tile) * ModeGrid::tile_values;
      constexpr int count = 4 * ModeGrid::tile_y;
      double along_z[count] = {};
      double across[count];
      ModeGrid::each_product(phases, mode, 1.0, [&](int i, double xy, double z) {
        const int k = i / (8 * ModeGrid::tile_z) * 4 + i / 2 % 4;
        along_z[k] += from[i] * z;
        across[k] = xy;
      });
      for (int k = 0; k < count; ++k) sum += along_z[k] * across[k];
    }
    read_ahead(
        0, slices, lane, width, [&](std::int64_t i) { return short_range[i * length + row]; },
        [&](std::int64_t, double part) { sum += part; });
    sum = row_sum(sum) * inverse_cutoff;
    if (value % values_a_component > 0) sum *= inverse_cutoff;
    if (value % values_a_component > 3) sum *= inverse_cutoff;
    if (lane == 0) fields[row] = sum;
  }
};

}  // namespace farfold::detail
