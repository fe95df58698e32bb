#pragma once

// The smooth part of Ewald's sum, over the modes of a cell, as steps for `for_each_row`.

#include <array>
#include <cmath>
#include <numbers>

#include "fmm/arrays/read_ahead.hpp"
#include "fmm/sums/ewald_chunk.hpp"
#include "fmm/sums/jet.hpp"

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

/// The modes of a cell, on three axes that are called x, y and z whichever way they point. A mode
/// stands for 8 products of one cosine or sine an axis, which are numbered by the axes that have
/// the sine, with x = 4. They span 4 waves, whose `signs` negate y with 2 and z with 1. A tile is
/// [y][z], of modes.
struct ModeGrid {
  static constexpr int tile_y = 2, tile_z = 4;
  static constexpr int tile_modes = tile_y * tile_z;
  static constexpr int tile_values = 8 * tile_modes;

  Split split;
  Point waves[3];        ///< [axis]: the wave vector of the first mode
  Point frequencies[3];  ///< likewise, in turns a unit of the points
  int tiles[3];
  PointArray sources;  ///< the first is the origin of the phases

  [[nodiscard]] FARFOLD_HOST_DEVICE int tile_count() const {
    return tiles[0] * tiles[1] * tiles[2];
  }

  /// Finds one of a tile's modes.
  FARFOLD_HOST_DEVICE void locate(int tile, int index, int (&mode)[3]) const {
    mode[0] = tile % tiles[0];
    mode[1] = tile / tiles[0] % tiles[1] * tile_y + index / tile_z;
    mode[2] = tile / tiles[0] / tiles[1] * tile_z + index % tile_z;
  }

  /// With `axes`, which have x = 4, only their part of it.
  [[nodiscard]] FARFOLD_HOST_DEVICE Point wave(const int (&mode)[3], int signs,
                                               int axes = 7) const {
    Point k{};
    FARFOLD_IN_REGISTERS
    for (int axis = 0; axis < 3; ++axis) {
      const int bit = 4 >> axis;
      const double count = (axes & bit) == 0 ? 0 : (signs & bit) == 0 ? mode[axis] : -mode[axis];
      FARFOLD_IN_REGISTERS
      for (int i = 0; i < 3; ++i) k[i] += count * waves[axis][i];
    }
    return k;
  }

  /// Whether any wave of a tile counts. The lanes of a row share that work.
  [[nodiscard]] FARFOLD_HOST_DEVICE bool counts(int tile, int lane, int width) const {
    int found = 0;
    for (int i = lane; i < 4 * tile_modes && found == 0; i += width) {
      int mode[3];
      locate(tile, i / 4, mode);
      const Point k = wave(mode, i % 4);
      found = split.holds(dot(k, k)) ? 1 : 0;
    }
    return row_maximum(found) != 0;
  }

  /// The first mode's angle at a point, within half a turn of 0.
  [[nodiscard]] FARFOLD_HOST_DEVICE double angle(const Point& x, int axis) const {
    const Point origin = sources[0];
    const double turns =
        dot({x[0] - origin[0], x[1] - origin[1], x[2] - origin[2]}, frequencies[axis]);
    return 2 * std::numbers::pi * (turns - nearest_whole(turns));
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

/// Gives a chunk its sources and their phases. A row is a granule. Those that are not selected lose
/// their inputs, and move far along an open axis.
template <class Real>
struct FillChunk {
  static constexpr int lanes = granule;
  using Chunk = SourceChunk<Real>;

  SourceValues values;
  Selection selection;
  std::int64_t first;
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
      const std::int64_t source = first + (place < chunk.size ? place : chunk.size - 1);
      const Point point = grid.sources[source];
      const bool is_selected = selection.has(point);
      copy_inputs(source, place, is_selected && place < chunk.size);
      FARFOLD_IN_REGISTERS
      for (int axis = 0; axis < 3; ++axis) {
        if constexpr (Chunk::first_phase != 0) {
          *chunk.at(place, axis) =
              point[axis] + (is_selected ? 0 : 1e12 / inverse_cutoff * selection.normals[1][axis]);
        }
        angles[axis][i] = static_cast<Real>(grid.angle(point, axis));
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
  FARFOLD_HOST_DEVICE void copy_inputs(std::int64_t source, int place, bool counts) const {
    const std::int64_t item = values.order != nullptr ? values.order[source] : source;
    int column = Chunk::first_input;
    const auto put = [&](double value) {
      *chunk.at(place, column++) = static_cast<Real>(counts ? value : 0);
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
  bool* counts;     ///< [tile]: `ModeGrid::counts`

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    run<Number<Real>>(row, lane, width);
  }

  template <class N>
  FARFOLD_HOST_DEVICE void run(std::int64_t row, int lane, int width) const {
    double* const to = partial + row * ModeGrid::tile_values;
    const int tile = static_cast<int>(row) % grid.tile_count();
    const bool has_waves = grid.counts(tile, lane, width);
    if (row == tile && lane == 0) counts[tile] = has_waves;
    if (!has_waves) {
      for (int i = lane; chunk.is_first && i < ModeGrid::tile_values; i += width) to[i] = 0;
      return;
    }
    int mode[3];
    grid.locate(tile, 0, mode);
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
    chunk.template deposit<ModeGrid::tile_values>([&](int i) { return sums[i]; }, lane, lanes, to);
  }
};

/// The structure factors, and what the kernel makes of them.
///
/// Along open axes the kernel is cut off at `reach`, beyond all pairs, and the modes' period keeps
/// its images away from them.
struct EwaldSpectrum {
  /// [signs][the factor of the cosine, and of the sine]
  struct Waves {
    double values[8];

    FARFOLD_HOST_DEVICE void add(double factor, const Waves& other) {
      for (int i = 0; i < 8; ++i) values[i] += factor * other.values[i];
    }
    [[nodiscard]] FARFOLD_HOST_DEVICE Waves times(const double (&weights)[4]) const {
      Waves result;
      for (int i = 0; i < 8; ++i) result.values[i] = weights[i / 2] * values[i];
      return result;
    }
    /// `k` has one component of each wave vector.
    [[nodiscard]] FARFOLD_HOST_DEVICE Waves derivative(const double (&k)[4]) const {
      Waves result;
      for (int i = 0; i < 8; ++i) result.values[i] = (i % 2 == 0 ? 1 : -1) * values[i ^ 1];
      return result.times(k);
    }
  };

  ModeGrid grid;
  int open_axes;  ///< of the grid, with x = 4
  int periods;
  double reach;
  double length;  ///< `Lattice::gauge`
  double inverse_volume;
  const bool* counts;     ///< as in `SumModes`
  const double* factors;  ///< [input][tile][mode][product]

  /// From one array over the modes to the next.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t stride() const {
    return std::int64_t{grid.tile_count()} * ModeGrid::tile_values;
  }

  /// Finds the `index`-th of all modes, and returns whether its tile counts.
  FARFOLD_HOST_DEVICE bool locate(std::int64_t index, int (&mode)[3]) const {
    const auto tile = static_cast<int>(index / ModeGrid::tile_modes);
    grid.locate(tile, static_cast<int>(index % ModeGrid::tile_modes), mode);
    return counts[tile];
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE Waves read(int input, std::int64_t index) const {
    const double* const p = factors + input * stride() + 8 * index;
    Waves waves;
    FARFOLD_IN_REGISTERS
    for (int signs = 0; signs < 4; ++signs) {
      const double y = (signs & 2) == 0 ? 1 : -1;
      const double z = (signs & 1) == 0 ? 1 : -1;
      waves.values[2 * signs] = p[0] - y * z * p[3] - z * p[5] - y * p[6];
      waves.values[2 * signs + 1] = z * p[1] + y * p[2] + p[4] - y * z * p[7];
    }
    return waves;
  }

  /// Writes the factors of the products that add up to the same field.
  FARFOLD_HOST_DEVICE static void write(const Waves& waves, double* to) {
    double p[8] = {};
    FARFOLD_IN_REGISTERS
    for (int signs = 0; signs < 4; ++signs) {
      const double y = (signs & 2) == 0 ? 1 : -1;
      const double z = (signs & 1) == 0 ? 1 : -1;
      const double a = waves.values[2 * signs];
      const double b = waves.values[2 * signs + 1];
      const double parts[8] = {a, z * b, y * b, -y * z * a, b, -z * a, -y * a, -y * z * b};
      for (int i = 0; i < 8; ++i) p[i] += parts[i];
    }
    for (int i = 0; i < 8; ++i) to[i] = p[i];
  }

  /// Of the scalar kernel, from the squares of a wave vector's parts along the periodic axes and
  /// the open ones. It includes the opposite wave, and is shared by signs that are alike.
  [[nodiscard]] FARFOLD_HOST_DEVICE Transform weight(const int (&mode)[3], double along,
                                                     double across) const {
    constexpr double pi = std::numbers::pi;
    const double square = along + across;
    if (!grid.split.holds(square)) return {};
    const double decay = along + grid.split.kappa * grid.split.kappa;
    Transform kernel{};
    if (periods == 3) {
      // With a background, the mean cancels that of the short range.
      kernel.value = 4 * pi * (decay == 0 ? grid.split.window_slope(0) : 1 / decay);
      kernel.by_decay = decay == 0 ? 0 : -kernel.value / decay;
    } else {
      const double k = std::sqrt(across) * reach;
      const double area = reach * reach;
      const Transform unit =
          periods == 2 ? interval_transform(nearest_whole(k / pi), std::sqrt(decay) * reach)
                       : disc_transform(k, std::sqrt(decay) * reach, length / reach);
      kernel = {area * unit.value, area * area * unit.by_decay, area * area * unit.by_k};
    }
    double share = grid.split.window(square) * inverse_volume / 4;
    for (const int index : mode) share *= index == 0 ? 1 : 2;
    const double steepening = grid.split.window_slope(square) * kernel.value;
    return {share * kernel.value, share * (kernel.by_decay + steepening),
            share * (kernel.by_k + steepening)};
  }
};

/// Turns structure factors into the coefficients of each value of the field. A row is a mode.
struct WeighModes : EwaldSpectrum {
  static constexpr int lanes = 1;

  int components;
  bool dipoles;
  int derivatives;
  double* coefficients;  ///< [component][value][row][product]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    int mode[3];
    if (!locate(row, mode)) return;
    double k[3][4];
    double weights[4];
    // The stokeslet's transform is 2 S I + k (dS/dk)^T, for that S of the scalar kernel.
    double slopes[3][4];
    std::array<double, 2> last{};
    Transform kernel{};
    for (int signs = 0; signs < 4; ++signs) {
      const Point along = grid.wave(mode, signs, ~open_axes);
      const Point across = grid.wave(mode, signs, open_axes);
      const std::array squares = {dot(along, along), dot(across, across)};
      if (signs == 0 || squares[0] != last[0] || squares[1] != last[1])
        kernel = weight(mode, squares[0], squares[1]);
      last = squares;
      weights[signs] = (components == 1 ? 1 : 2) * kernel.value;
      for (int i = 0; i < 3; ++i) {
        k[i][signs] = along[i] + across[i];
        slopes[i][signs] = 2 * (along[i] * kernel.by_decay + across[i] * kernel.by_k);
      }
    }

    Waves sources[3];
    Waves divergence = {};
    for (int c = 0; c < components; ++c) {
      sources[c] = read(dipoles ? 4 * c : c, row);
      for (int axis = 0; dipoles && axis < 3; ++axis) {
        sources[c].add(-1, read(4 * c + 1 + axis, row).derivative(k[axis]));
      }
      divergence.add(1, sources[c].derivative(k[c]));
    }
    double* to = coefficients + 8 * row;
    for (int c = 0; c < components; ++c) {
      Waves field = sources[c].times(weights);
      if (components != 1) field.add(-1, divergence.derivative(slopes[c]));
      for (int value = 0; value < field_values(derivatives); ++value, to += stride()) {
        Waves result = field;
        if (value > 0) result = result.derivative(k[value < 4 ? value - 1 : first_axis(value)]);
        if (value > 3) result = result.derivative(k[second_axis(value)]);
        write(result, to);
      }
    }
  }
};

/// Adds the two parts. A row is [block of targets][value], counted from `first_row`.
struct FinishEwald {
  static constexpr int lanes = 32;
  /// The targets of a block on a CPU. A GPU's have one.
  static constexpr int cpu_block = 8;

  ModeGrid grid;
  const Point* targets;
  std::int64_t target_count;
  Selection selection;
  int values, values_a_component;
  const bool* counts;  ///< as in `SumModes`
  const double* coefficients;
  const double* short_range;  ///< [slice][target][value]; may be `fields` if there is one slice
  int slices;
  double inverse_cutoff;
  bool adds;
  double* fields;
  std::int64_t first_row = 0;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    finish<Number<double>>((first_row + row) / values, (first_row + row) % values, lane, width);
  }

  template <class N>
  void run(std::int64_t row, int lane, int width) const {
    const std::int64_t first = (first_row + row) / values * cpu_block;
    for (int i = 0; i < cpu_block && first + i < target_count; i += N::lanes) {
      finish<N>(first + i, (first_row + row) % values, lane, width);
    }
  }

 private:
  template <class N>
  FARFOLD_HOST_DEVICE void finish(std::int64_t first, std::int64_t value, int lane,
                                  int width) const {
    double angles[3][N::lanes];
    bool is_selected[N::lanes];
    bool any = false;
    for (int i = 0; i < N::lanes; ++i) {
      const Point target = targets[first + i < target_count ? first + i : first];
      is_selected[i] = first + i < target_count && selection.has(target);
      any = any || is_selected[i];
      FARFOLD_IN_REGISTERS
      for (int axis = 0; axis < 3; ++axis) angles[axis][i] = grid.angle(target, axis);
    }
    if (!any) return;
    const auto phase = [&](int axis) {
      const N angle = N::load(angles[axis]);
      return Phase<N>{cos(angle), sin(angle)};
    };
    const Phase<N> phases[3] = {phase(0), phase(1), phase(2)};
    N sums = 0;
    for (int tile = lane; tile < grid.tile_count(); tile += width) {
      if (!counts[tile]) continue;
      int mode[3];
      grid.locate(tile, 0, mode);
      const double* const from =
          coefficients + (value * grid.tile_count() + tile) * ModeGrid::tile_values;
      constexpr int count = 4 * ModeGrid::tile_y;
      N along_z[count] = {};
      N across[count];
      ModeGrid::each_product(phases, mode, N(1), [&](int i, const N& xy, const N& z) {
        const int k = i / (8 * ModeGrid::tile_z) * 4 + i / 2 % 4;
        along_z[k] += from[i] * z;
        across[k] = xy;
      });
      for (int k = 0; k < count; ++k) sums += along_z[k] * across[k];
    }
    for (int i = 0; i < N::lanes; ++i) {
      if (!is_selected[i]) continue;
      const std::int64_t at = (first + i) * values + value;
      double sum = sums[i];
      read_ahead(
          0, slices, lane, width,
          [&](std::int64_t slice) { return short_range[slice * target_count * values + at]; },
          [&](std::int64_t, double part) { sum += part; });
      sum = (width == 1 ? sum : row_sum(sum)) * inverse_cutoff;
      if (value % values_a_component > 0) sum *= inverse_cutoff;
      if (value % values_a_component > 3) sum *= inverse_cutoff;
      if (lane == 0) fields[at] = adds ? fields[at] + sum : sum;
    }
  }
};

/// For targets that are enough to keep a GPU busy with a thread each.
struct FinishManyTargets : FinishEwald {
  static constexpr int lanes = 1;
};

}  // namespace farfold::detail
