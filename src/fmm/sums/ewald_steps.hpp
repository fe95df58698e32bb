#pragma once

// The steps of fmm/sums/ewald_sum.cpp, for `for_each_row`. Lengths are in units of the cutoff,
// except where they belong to the points. A step with `run<N>` takes a vector of sources at a time
// on a CPU.

#include <cmath>
#include <cstdint>
#include <numbers>

#include "core/point_array.hpp"
#include "farfold/p2p/elementary.hpp"
#include "lattice/split.hpp"
#include "m2l/for_each_row.hpp"
#include "strided.hpp"

#ifdef __CUDA_ARCH__
#define FARFOLD_IN_REGISTERS _Pragma("unroll")
#else
#define FARFOLD_IN_REGISTERS
#endif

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

/// Some of the sources, as columns.
struct SourceChunk {
  /// A slice, and so a chunk, has a whole number of these. The padding has no charge.
  static constexpr int granule = 32;
  /// After x, y and z come the cosine and the sine of each, and then [component][input].
  static constexpr int first_phase = 3;
  static constexpr int first_input = 9;

  double* columns;
  int stride;
  int granules;
  bool is_first;  ///< the steps overwrite their sums, where they would add to them

  [[nodiscard]] FARFOLD_HOST_DEVICE double* column(int index) const {
    return columns + std::int64_t{index} * stride;
  }
  [[nodiscard]] FARFOLD_HOST_DEVICE int slice_begin(std::int64_t slice, int slices) const {
    return static_cast<int>(granules * slice / slices) * granule;
  }
  /// Adds up a row's lanes, which then store a value each.
  template <int count, class Part>
  FARFOLD_HOST_DEVICE void deposit(const Part& part, int lane, int width, double* to) const {
    double kept = 0;
    FARFOLD_IN_REGISTERS
    for (int i = 0; i < count; ++i) {
      const double sum = row_sum(part(i).sum());
      if (i % width == lane) kept = sum;
      const int own = i - i % width + lane;
      if (((i + 1) % width == 0 || i + 1 == count) && own < count) {
        to[own] = is_first ? kept : to[own] + kept;
      }
    }
  }
};

/// A row is a source.
template <class Real>
struct FillChunk {
  static constexpr int lanes = 1;

  PointArray points;
  SourceValues<Real> values;
  std::int64_t first, count;
  bool dipoles;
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
    const auto read = [&](const Strided<const Real>& array, int component, int value) -> double {
      if (row >= count || array.first == nullptr) return 0;
      return array.at(item, component)[std::int64_t{value} * array.value_step];
    };
    int next = SourceChunk::first_input;
    for (int component = 0; component < values.components; ++component) {
      chunk.column(next++)[row] = read(values.charges, component, 0);
      for (int axis = 0; dipoles && axis < 3; ++axis) {
        chunk.column(next++)[row] = inverse_cutoff * read(values.dipoles, component, axis);
      }
    }
  }
};

/// The axes of the `value`-th second derivative among a field's values.
FARFOLD_HOST_DEVICE constexpr int first_axis(int value) {
  return value < 7 ? value - 4 : value / 9;
}
FARFOLD_HOST_DEVICE constexpr int second_axis(int value) {
  return value < 7 ? value - 4 : value == 7 ? 1 : 2;
}

/// A function of r with its derivatives, in the order of a field's values.
template <int derivatives, class N>
struct Jet {
  static constexpr int size = field_values(derivatives);

  N values[size];

  /// Of a radial function b[0], where b[n + 1] is -1/r d/dr of b[n].
  FARFOLD_HOST_DEVICE static Jet radial(const N* b, const N* r) {
    Jet jet;
    jet.values[0] = b[0];
    FARFOLD_IN_REGISTERS
    for (int i = 1; i < size; ++i) {
      jet.values[i] = i < 4 ? -b[1] * r[i - 1] : b[2] * r[first_axis(i)] * r[second_axis(i)];
      if (4 <= i && i < 7) jet.values[i] -= b[1];
    }
    return jet;
  }

  FARFOLD_HOST_DEVICE void add(const N& factor, const Jet& jet) {
    FARFOLD_IN_REGISTERS
    for (int i = 0; i < size; ++i) values[i] += factor * jet.values[i];
  }

  /// Adds (slope . r) jet.
  FARFOLD_HOST_DEVICE void add(const N* slope, const N* r, const Jet& jet) {
    add(slope[0] * r[0] + slope[1] * r[1] + slope[2] * r[2], jet);
    FARFOLD_IN_REGISTERS
    for (int i = 1; i < size; ++i) {
      values[i] += i < 4 ? slope[i - 1] * jet.values[0]
                         : slope[first_axis(i)] * jet.values[1 + second_axis(i)] +
                               slope[second_axis(i)] * jet.values[1 + first_axis(i)];
    }
  }

  /// Adds r[axis] jet.
  FARFOLD_HOST_DEVICE void add_along(int axis, const N* r, const Jet& jet) {
    add(r[axis], jet);
    FARFOLD_IN_REGISTERS
    for (int i = 1; i < size; ++i) {
      if (i == 1 + axis) values[i] += jet.values[0];
      if (i >= 4 && first_axis(i) == axis) values[i] += jet.values[1 + second_axis(i)];
      if (i >= 4 && second_axis(i) == axis) values[i] += jet.values[1 + first_axis(i)];
    }
  }
};

struct ShortRangeJob {
  SourceChunk chunk;
  int slices;
  const Point* targets;
  std::int64_t target_count;
  bool dipoles;
  double kappa;
  double inverse_cutoff;
  double periods[3], inverse_periods[3];  ///< as the points have them, and 0 along an open axis
  int images[3];                          ///< the nearest so many may lie within the cutoff
  SmoothPart smooth;
  double* partial;  ///< [slice][target][value]
};

/// The kernel less its smooth part. A row is [slice][target]. With three components it's the
/// stokeslet, which is split as I b[0] + r r^T b[1].
template <int components, int derivatives>
struct SumShortRange : ShortRangeJob {
  static constexpr int lanes = 32;
  static constexpr int orders = derivatives + (components == 1 ? 2 : 3);

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    run<Number<double>>(row, lane, width);
  }

  template <class N>
  FARFOLD_HOST_DEVICE void run(std::int64_t row, int lane, int width) const {
    constexpr double rounder = 0x1.8p52;
    const std::int64_t slice = row / target_count;
    const Point target = targets[row % target_count];
    Jet<derivatives, N> sums[components] = {};
    const int end = chunk.slice_begin(slice + 1, slices);
    for (int at = chunk.slice_begin(slice, slices) + lane; at < end; at += width * N::lanes) {
      N apart[3];
      N nearest[3];
      FARFOLD_IN_REGISTERS
      for (int axis = 0; axis < 3; ++axis) {
        apart[axis] = target[axis] - N::load(chunk.column(axis) + at);
        nearest[axis] =
            apart[axis] * inverse_periods[axis] - 0.5 * (images[axis] - 1) + rounder - rounder;
      }
      const auto along = [&](int axis, const N& image) {
        return (apart[axis] - image * periods[axis]) * inverse_cutoff;
      };
      N x = nearest[0];
      for (int i = 0; i < images[0]; ++i, x += 1) {
        N y = nearest[1];
        for (int j = 0; j < images[1]; ++j, y += 1) {
          N z = nearest[2];
          for (int k = 0; k < images[2]; ++k, z += 1) {
            const N r[3] = {along(0, x), along(1, y), along(2, z)};
            const N square = r[0] * r[0] + r[1] * r[1] + r[2] * r[2];
            if (where_positive(1 - square, N(1)).sum() != 0) add_image(r, square, at, sums);
          }
        }
      }
    }
    constexpr int size = field_values(derivatives);
    chunk.deposit<components * size>([&](int i) { return sums[i / size].values[i % size]; }, lane,
                                     width, partial + row * components * size);
  }

 private:
  /// The first `count` of (-1/r d/dr)^n. At distance zero the kernel itself adds nothing.
  template <int count, class N>
  FARFOLD_HOST_DEVICE void radial_parts(const N& square, N (&b)[orders]) const {
    const N inverse = where_positive(square, rsqrt(square));
    const N fall = kappa == 0 ? N(1) : exp(-kappa * square * inverse);
    b[0] = fall * inverse;
    FARFOLD_IN_REGISTERS
    for (int n = 1; n < count; ++n) {
      b[n] = ((2 * n - 1) * b[n - 1] + kappa * (n == 1 ? fall : kappa * b[n - 2])) *
             (inverse * inverse);
    }
    const N twice = 4 * square - 2;
    N sum[count] = {};
    N before[count] = {};
    for (int term = smooth.terms - 1; term > 0; --term) {
      FARFOLD_IN_REGISTERS
      for (int n = 0; n < count; ++n) {
        const N next = twice * sum[n] + (smooth.coefficients[n][term] - before[n]);
        before[n] = sum[n];
        sum[n] = next;
      }
    }
    FARFOLD_IN_REGISTERS
    for (int n = 0; n < count; ++n) {
      b[n] = where_positive(
          1 - square, b[n] - (0.5 * twice * sum[n] + (smooth.coefficients[n][0] - before[n])));
    }
  }

  template <class N>
  FARFOLD_HOST_DEVICE void add_image(const N (&r)[3], const N& square, int at,
                                     Jet<derivatives, N> (&sums)[components]) const {
    using J = Jet<derivatives, N>;
    N b[orders] = {};
    if (dipoles) {
      radial_parts<orders>(square, b);
    } else {
      radial_parts<orders - 1>(square, b);
    }
    const auto input = [&](int component, int value) {
      const int index = dipoles ? 4 * component + value : component;
      return N::load(chunk.column(SourceChunk::first_input + index) + at);
    };
    FARFOLD_IN_REGISTERS
    for (int i = 0; i < components; ++i) sums[i].add(input(i, 0), J::radial(b, r));
    if constexpr (components == 1) {
      if (!dipoles) return;
      const N dipole[3] = {input(0, 1), input(0, 2), input(0, 3)};
      sums[0].add(dipole, r, J::radial(b + 1, r));
    } else {
      const J first = J::radial(b + 1, r);
      const N force[3] = {input(0, 0), input(1, 0), input(2, 0)};
      J outward = {};
      outward.add(force, r, first);
      for (int i = 0; dipoles && i < 3; ++i) {
        const N dipole[3] = {input(i, 1), input(i, 2), input(i, 3)};
        const N turn[3] = {dipole[0] - input(0, 1 + i), dipole[1] - input(1, 1 + i),
                           dipole[2] - input(2, 1 + i)};
        sums[i].add(turn, r, first);
        outward.add(-dipole[i], first);
        J stress = {};
        stress.add(dipole, r, J::radial(b + 2, r));
        outward.add_along(i, r, stress);
      }
      FARFOLD_IN_REGISTERS
      for (int i = 0; i < 3; ++i) sums[i].add_along(i, r, outward);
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

#undef FARFOLD_IN_REGISTERS
