#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "cuda/product.hpp"
#include "cuda/schedule.hpp"
#include "cuda/tiles.hpp"
#include "m2l/cuda/device_operators.hpp"

namespace farfold::detail::gpu {
namespace {

/// The relative error of a product in half precision: sources, their sums, operators and results
/// are each rounded to 11 bits.
constexpr double half_error = 6e-4;
/// A product in half precision costs about this share of one in full precision.
constexpr double half_cost = 0.2;
/// Halves stay below 2 to this power.
constexpr int half_range = 15;

/// The least e with value < 2^e.
int exponent_above(double value) { return value > 0 ? std::ilogb(value) + 1 : 0; }

/// Square matrices [matrix][source mode][target mode], of which a product takes the entries outside
/// the leading block of size `skipped`. Beyond `rank` they are zero.
struct Matrices {
  std::span<const double> values;
  int count;
  int stride;
  int rank;
  int skipped = 0;

  [[nodiscard]] double operator()(int matrix, int source, int target) const {
    const int outer = std::max(source, target);
    if (outer < skipped || outer >= rank) return 0;
    return values[(static_cast<std::size_t>(matrix) * stride + source) * stride + target];
  }
};

template <class T>
LargeArray<Weights<T>> pack(const Matrices& matrices, int modes, double scale) {
  const int chunks = modes / chunk_size<T>;
  const int tiles = modes / tile_columns;
  const std::size_t matrix_weights = std::size_t{block_weights} * tiles;
  LargeArray<Weights<T>> weights(matrix_weights * matrices.count * chunks);
#pragma omp parallel for collapse(2)
  for (int matrix = 0; matrix < matrices.count; ++matrix) {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      Weights<T>* block = &weights[matrix_weights * (chunk * matrices.count + matrix)];
      for (int tile = 0; tile < tiles; ++tile, block += block_weights) {
        pack_block(block, [&](int summed, int kept) {
          return scale * matrices(matrix, chunk * chunk_size<T> + summed,
                                  mode_of_column<T>(tile * tile_columns + kept));
        });
      }
    }
  }
  return weights;
}

/// Turns a block from [lane][word] into [word][lane], where a word is two halves.
void transpose_block(const Weights<Half>* from, Weights<Half>* to) {
  for (int lane = 0; lane < block_weights; ++lane) {
    for (int i = 0; i < pack_size<Half>; ++i) {
      const int place = (i / 2 * block_weights + lane) * 2 + i % 2;
      to[place / pack_size<Half>].values[place % pack_size<Half>] = from[lane].values[i];
    }
  }
}

/// `Product::stream`, from `Product::weights`.
LargeArray<Weights<Half>> arrange_stream(const LargeArray<Weights<Half>>& weights, int modes) {
  constexpr int chunk_tiles = chunk_size<Half> / tile_columns;
  const int chunks = modes / chunk_size<Half>;
  std::vector<std::size_t> blocks;
  with_best_tile(Tiles<Half>::Streamed{}, modes, [&]<class Tile>(Tile) {
    constexpr int width = Tile::columns / chunk_tiles;
    for (int panel = 0; panel < ceil_div(chunks, width); ++panel) {
      for (int group = 0; group < 8 / Tile::planes; ++group) {
        for_each_term(Tile::planes, group, chunks, [&](int chunk, int matrix) {
          const std::size_t first =
              (chunk * 8 * term_count + matrix) * chunks + panel_start(panel, width, chunks);
          for (int c = 0; c < Tile::columns; ++c) blocks.push_back(first * chunk_tiles + c);
        });
      }
    }
  });
  LargeArray<Weights<Half>> stream(blocks.size() * block_weights);
#pragma omp parallel for
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    transpose_block(&weights[blocks[i] * block_weights], &stream[i * block_weights]);
  }
  return stream;
}

struct Bounds {
  double entry = 0;
  /// Of a target mode, from sources of at most 1 in any `terms` consecutive matrices.
  double sum = 0;
};

Bounds bound(const Matrices& matrices, int terms) {
  double entry = 0;
  double sum = 0;
#pragma omp parallel for collapse(2) reduction(max : entry, sum)
  for (int first = 0; first < matrices.count; first += terms) {
    for (int tile = 0; tile < matrices.rank; tile += tile_columns) {
      std::array<double, tile_columns> sums{};
      for (int row = 0; row < terms * matrices.rank; ++row) {
        for (int c = 0; c < tile_columns; ++c) {
          const double size =
              std::abs(matrices(first + row / matrices.rank, row % matrices.rank, tile + c));
          entry = std::max(entry, size);
          sums[c] += size;
        }
      }
      sum = std::max(sum, std::ranges::max(sums));
    }
  }
  return {entry, sum};
}

/// The largest mode that nodal values of at most 1 can have.
double largest_mode(const OperatorSet& set, int rank) {
  double largest = 0;
  for (int mode = 0; mode < rank; ++mode) {
    double sum = 0;
    for (int i = 0; i < set.source.space.size(); ++i) sum += std::abs(set.source(mode, i));
    largest = std::max(largest, sum);
  }
  return largest;
}

}  // namespace

ModeSplit split_modes(const OperatorSet& set, bool reduced_precision) {
  const ModeSplit full = {.lead = round_up(set.rank, chunk_size<double>), .tail = 0};
  if (!reduced_precision) return full;
  const int tail = round_up(set.rank, chunk_size<Half>);
  const double truncation = set.truncation[std::min(tail, set.modes)];
  for (int lead = 0; lead * lead + half_cost * tail * tail < full.lead * full.lead;
       lead += chunk_size<double>) {
    // What lies outside the leading block is what truncating to that block would lose.
    if (std::hypot(truncation, half_error * set.truncation[lead]) <= set.error_budget) {
      return {lead, tail};
    }
  }
  return full;
}

template <class Real>
DeviceMatrices<Real>::DeviceMatrices(const CompressedRequest& request, ModeSplit split) {
  const OperatorSet& set = *request.set;
  const int rank = std::min(split.modes(), set.modes);
  const LargeArray<double> folded = request.folded ? fold(set, rank) : LargeArray<double>();
  Matrices matrices = request.folded ? Matrices{folded, 8 * term_count, rank, rank}
                                     : Matrices{set.matrices, offset_count, set.modes, rank};
  constexpr const char* what = "the compressed operators";
  lead = {request.device, pack<Real>(matrices, split.lead, 1), what};
  if (split.tail == 0) return;

  matrices.skipped = split.lead;
  const Bounds bounds = bound(matrices, request.folded ? term_count : offset_count);
  const double entry_scale = std::ldexp(1.0, half_range - exponent_above(bounds.entry));
  const LargeArray<Weights<Half>> halves = pack<Half>(matrices, split.tail, entry_scale);
  tail = {request.device, halves, what};
  if (request.folded && can_stream()) {
    tail_stream = {request.device, arrange_stream(halves, split.tail), what};
  }
  // Folding sums over 8 siblings, and then over up to 8 neighbours.
  headroom = exponent_above(largest_mode(set, rank) * (request.folded ? 64 : 1)) - half_range;
  target_scale = std::ldexp(1.0F, -exponent_above(bounds.sum * entry_scale));
  tail_scale = static_cast<Real>(1 / (entry_scale * target_scale));
}

template struct DeviceMatrices<float>;
template struct DeviceMatrices<double>;

}  // namespace farfold::detail::gpu
