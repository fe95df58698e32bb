#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/nvtx_range.hpp"
#include "cuda/product.hpp"
#include "cuda/schedule.hpp"
#include "cuda/tiles.hpp"
#include "m2l/cuda/device_operators.hpp"
#include "m2l/for_each_row.hpp"

namespace farfold::detail::gpu {
namespace {

/// The relative error of a product in half precision: sources, their sums, operators and results
/// are each rounded to 11 bits. That is 2.1e-4 a rounding, and there are fewer than five on
/// average.
constexpr double half_error = 5e-4;
/// A product in half precision costs about this share of one in full precision.
constexpr double half_cost = 0.2;
/// Halves stay below 2 to this power.
constexpr int half_range = 15;

/// The least e with value < 2^e.
int exponent_above(double value) { return value > 0 ? std::ilogb(value) + 1 : 0; }

constexpr const char* what = "the compressed operators";

template <class T>
Buffer<Weights<T>> pack(const Device& device, const Matrices& matrices, int modes, double scale) {
  const int tiles = modes / tile_columns;
  const std::int64_t blocks = std::int64_t{modes / chunk_size<T>} * matrices.count() * tiles;
  Buffer<Weights<T>> weights(device, blocks * block_weights, what);
  PackMatrices<T> step{matrices, tiles, scale, weights.data(), {}};
  for (int i = 0; i < chunk_size<T>; ++i) step.column_modes[i] = mode_of_column<T>(i);
  if (blocks != 0) launch_rows(blocks, step, {});
  return weights;
}

/// `Product::stream`, from `Product::weights`.
template <class T>
Buffer<Weights<T>> arrange_stream(const Buffer<Weights<T>>& weights, int modes) {
  constexpr int chunk_tiles = chunk_size<T> / tile_columns;
  const int chunks = modes / chunk_size<T>;
  std::vector<std::int64_t> blocks;
  with_best_tile(typename Tiles<T>::Streamed{}, modes, [&]<class Tile>(Tile) {
    constexpr int width = Tile::columns / chunk_tiles;
    for (int panel = 0; panel < ceil_div(chunks, width); ++panel) {
      for (int group = 0; group < 8 / Tile::planes; ++group) {
        for_each_term(Tile::planes, group, chunks, [&](int chunk, int matrix) {
          const std::int64_t first =
              (chunk * 8 * term_count + matrix) * chunks + panel_start(panel, width, chunks);
          for (int c = 0; c < Tile::columns; ++c) blocks.push_back(first * chunk_tiles + c);
        });
      }
    }
  });
  const Buffer<std::int64_t> order(weights.device(), blocks, what);
  Buffer<Weights<T>> stream(weights.device(), blocks.size() * block_weights, what);
  launch_rows(std::ssize(blocks), ArrangeStream<T>{order.data(), weights.data(), stream.data()},
              {});
  synchronize(weights.device(), {});
  return stream;
}

/// The largest entry, and the largest target mode from sources of at most 1 in any `terms`
/// consecutive matrices.
ColumnBound bound(const Device& device, const Matrices& matrices, int terms) {
  const std::int64_t rank = matrices.rank;
  Buffer<ColumnBound> found(device, matrices.count() * rank, what);
  launch_rows(matrices.count() * rank, BoundColumns{matrices, found.data()}, {});
  const std::vector<ColumnBound> columns = found.to_host();
  ColumnBound all;
  std::vector<double> sums(matrices.count() / terms * rank);
  for (int matrix = 0; matrix < matrices.count(); ++matrix) {
    for (int b = 0; b < rank; ++b) {
      all.entry = std::max(all.entry, columns[matrix * rank + b].entry);
      sums[matrix / terms * rank + b] += columns[matrix * rank + b].sum;
    }
  }
  all.sum = std::ranges::max(sums);
  return all;
}

/// The largest mode that nodal values of at most 1 can have.
double largest_mode(const OperatorSet& set, int rank) {
  double largest = 0;
  for (int mode = 0; mode < rank; ++mode) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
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
  const NvtxRange range("operators: fold");
  const OperatorSet& set = *request.set;
  const Device& device = request.device;
  const int rank = std::min(split.modes(), set.modes);
  std::vector<std::uint8_t> both = set.source.parity;
  both.insert(both.end(), set.target.parity.begin(), set.target.parity.end());
  const Buffer<std::uint8_t> parity(device, both, what);
  const Buffer<OperatorImage> images(device, set.images, what);
  const Buffer<double> stored(device, set.stored, what);
  Matrices matrices{stored.data(), set.stored_scale, set.modes, images.data(),
                    parity.data(), request.folded,   rank,      0};
  lead = pack<Real>(device, matrices, split.lead, 1);
  streams = request.folded && can_stream();
  if (streams && split.lead != 0) lead_stream = arrange_stream(lead, split.lead);
  if (split.tail == 0) {
    synchronize(device, {});
    return;
  }

  matrices.skipped = split.lead;
  const ColumnBound bounds = bound(device, matrices, request.folded ? term_count : offset_count);
  const double entry_scale = std::ldexp(1.0, half_range - exponent_above(bounds.entry));
  tail = pack<Half>(device, matrices, split.tail, entry_scale);
  if (streams) tail_stream = arrange_stream(tail, split.tail);
  synchronize(device, {});
  // Folding sums over 8 siblings, and then over up to 8 neighbours.
  headroom = exponent_above(largest_mode(set, rank) * (request.folded ? 64 : 1)) - half_range;
  target_scale = std::ldexp(1.0F, -exponent_above(bounds.sum * entry_scale));
  tail_scale = static_cast<Real>(1 / (entry_scale * target_scale));
}

template struct DeviceMatrices<float>;
template struct DeviceMatrices<double>;

}  // namespace farfold::detail::gpu
