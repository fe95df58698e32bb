#include "operators/projection.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/memory.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// The axes whose mirrors leave an offset as it is, if they apply.
int fixed_axes(const Offset& d, int blocks) {
  return blocks == 1 ? 0 : (d.x == 0 ? 4 : 0) | (d.y == 0 ? 2 : 0) | (d.z == 0 ? 1 : 0);
}

/// E[M M^T] times the vectors, as [coordinate][vector of its block]. That matrix keeps
/// each class to itself, so the blocks can share columns.
Matrix second_moments(const Skeleton& skeleton, const ChargeModel& charges) {
  constexpr int band = 8;
  int widest = 0;
  for (const Skeleton::Block& block : skeleton.blocks) {
    widest = std::max(widest, block.vectors.rows());
  }
  Matrix moments(skeleton.classes.first(8), round_up(widest, band));
  parallel_for(moments.columns() / band, [&](int task) {
    Matrix columns(moments.rows(), band);
    for (const Skeleton::Block& block : skeleton.blocks) {
      const int count = std::min(band, block.vectors.rows() - task * band);
      if (count <= 0) continue;
      copy_rows(transposed(block.vectors.view().row_range(task * band, count)),
                columns[block.first], band);
    }
    copy_rows(skeleton.classes.split(charges.second_moment_times(skeleton.classes.merge(columns))),
              moments[0] + std::ptrdiff_t{task} * band, moments.columns());
  });
  return moments;
}

/// Makes a block's vectors orthonormal in their order, given the inner product's matrix times them
/// as columns. Returns [pivot][vector]: what a signed sum adds to the components of its
/// interpolant.
Matrix make_frame(const Skeleton& skeleton, const Skeleton::Block& block, MatrixView weighted,
                  Frame& frame) {
  const Matrix lower = cholesky(product(block.vectors, weighted));
  frame = {block.first, solve_lower(lower, block.vectors),
           solve_lower(lower, transposed(weighted))};
  const int size = lower.rows();
  Matrix at_pivots(size, size);
  Matrix scales(size, size);
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j <= i; ++j) at_pivots[i][j] = block.vectors[j][block.pivots[i] - block.first];
    scales[i][i] = skeleton.classes.scale(block.pivots[i]);
  }
  return product(transposed(solve_lower(at_pivots, std::move(scales))), lower);
}

Frame joined(std::span<const Frame> classes, int size) {
  const int coordinates = classes.back().first + classes.back().vectors.columns();
  Frame all{0, Matrix(size, coordinates), Matrix(size, coordinates)};
  for (int row = 0; const Frame& frame : classes) {
    copy_rows(frame.vectors, all.vectors[row] + frame.first, coordinates);
    copy_rows(frame.duals, all.duals[row] + frame.first, coordinates);
    row += frame.vectors.rows();
  }
  return all;
}

}  // namespace

MatrixView Projection::part(int offset, int target_class, int source_class) const {
  if (blocks_ == 8) return piece(offset, target_class, source_class);
  const auto& [columns, rows] = starts_;
  return piece(offset, 0, 0)
      .row_range(rows[target_class], rows[target_class + 1] - rows[target_class])
      .column_range(columns[source_class], columns[source_class + 1] - columns[source_class]);
}

void Projection::allocate(const Skeleton& sources, const Skeleton& targets) {
  for (int c = 0; c < 8; ++c) {
    starts_[0][c + 1] = starts_[0][c] + sources.blocks[c].vectors.rows();
    starts_[1][c + 1] = starts_[1][c] + targets.blocks[c].vectors.rows();
  }
  const auto vectors = [&](int side, int block) {
    return starts_[side][block + 8 / blocks_] - starts_[side][block];
  };
  std::size_t size = 0;
  for (const OffsetClass& entry : offsets) {
    const int fixed = fixed_axes(entry.offset, blocks());
    for (int i = 0; i < blocks() * blocks(); ++i) {
      const int rows = vectors(1, i / blocks());
      const int columns = vectors(0, i % blocks());
      const bool vanishes = ((i / blocks() ^ i % blocks()) & fixed) != 0 || rows * columns == 0;
      pieces_.push_back(vanishes ? MatrixView{} : MatrixView{nullptr, rows, columns, columns});
      size += vanishes ? 0 : std::size_t{1} * rows * columns;
    }
  }
  require_capacity(Device::cpu(), static_cast<double>(size * sizeof(double)),
                   "compressing the operators");
  values_.resize(size);
  const double* next = values_.data();
  for (MatrixView& piece : pieces_) {
    piece.data = std::exchange(next, next + piece.rows * piece.stride);
  }
}

/// Fills the rows of an offset's pieces whose pivots lie at `positions`, with the kernel's signed
/// sums at the pivots of both sides.
void Projection::sample(const Assembler& assembler, const Skeleton& sources,
                        const Skeleton& targets, double unit, int offset,
                        std::span<const int> positions) {
  const Space& source = assembler.source();
  const auto orbits = static_cast<int>(sources.positions.size());
  // A mirror that keeps the offset adds as much again to the pieces that do not vanish.
  const int fixed = fixed_axes(offsets[offset].offset, blocks());
  const double repeats = 1 << std::popcount(static_cast<unsigned>(fixed));
  std::array<int, 8> starts{};
  int count = 0;
  for (int image = 0; image < 8; ++image) {
    if ((image & fixed) == 0) starts[image] = std::exchange(count, count + orbits);
  }
  std::vector<Site> sites(count);
  std::vector<int> slots(source.positions());
  for (int i = 0; i < orbits; ++i) {
    slots[sources.positions[i]] = i;
    const std::array<int, 3> node = source.digits_at(source.mirror_images(sources.positions[i])[0]);
    for (int image = 0; image < 8; ++image) {
      if ((image & fixed) != 0) continue;
      Site& site = sites[starts[image] + i] = {offsets[offset].offset, node};
      for (int axis = 0; axis < 3; ++axis) {
        if ((image & 4 >> axis) != 0) site.node[axis] = source.order - 1 - node[axis];
      }
    }
  }
  Matrix sums(8 * source.components, orbits);  // [component][odd axes]
  std::vector<std::vector<int>> places(8);     // [block][pivot]: in `sums`
  std::vector<std::vector<std::pair<int, int>>> rows(assembler.target().positions());
  for (int block = 0; block < 8; ++block) {
    for (const int pivot : sources.blocks[block].pivots) {
      const int row = 8 * sources.classes.component(pivot) + sources.classes.odd(pivot);
      places[block].push_back(row * orbits + slots[sources.classes.position(pivot)]);
    }
    for (int i = 0; i < targets.blocks[block].vectors.rows(); ++i) {
      rows[targets.classes.position(targets.blocks[block].pivots[i])].emplace_back(block, i);
    }
  }

  Matrix values(8, assembler.target().components * source.components * std::ssize(sites));
  const Matrix zeros(1, orbits);
  std::array<const double*, 8> from{};
  std::array<double*, 8> to{};
  for (const int position : positions) {
    check_interrupt();
    assembler.sample_orbit(position, sites, values[0]);
    normalise(values.values(), unit);
    for (int i = 0; i < 8; ++i) from[i] = to[i] = values[i];
    hadamard_rows(from, to, values.columns(), repeats);
    for (const auto& [block, row] : rows[position]) {
      const int pivot = targets.blocks[block].pivots[row];
      for (int s = 0; s < source.components; ++s) {
        const double* const images =
            values[targets.classes.odd(pivot)] +
            assembler.entry(targets.classes.component(pivot), s) * sites.size();
        for (int i = 0; i < 8; ++i) {
          from[i] = (i & fixed) == 0 ? images + starts[i] : zeros[0];
          to[i] = sums[8 * s + i];
        }
        hadamard_rows(from, to, orbits, 1);
      }
      for (int other = 0; other < 8; ++other) {
        const MatrixView entries = part(offset, block, other);
        double* const own = values_of(entries) + row * entries.stride;
        for (int i = 0; i < entries.columns; ++i) own[i] = sums[0][places[other][i]];
      }
    }
  }
}

Projection::Projection(const Assembler& assembler, std::vector<OffsetClass> offset_classes,
                       const ChargeModel& charges, const Skeleton& sources, const Skeleton& targets,
                       double unit, bool mirrors_apply)
    : offsets(std::move(offset_classes)), frames(16), blocks_(mirrors_apply ? 8 : 1) {
  allocate(sources, targets);
  const Matrix moments = second_moments(sources, charges);
  // [frame]: from the signed sums to the components. The sources' are transposed.
  std::vector<Matrix> maps(frames.size());
  const auto make_map = [&](int index) {
    const bool is_source = index < 8;
    const Skeleton& skeleton = is_source ? sources : targets;
    const Skeleton::Block& block = skeleton.blocks[index % 8];
    const MatrixView vectors = block.vectors;
    if (is_source) {
      const MatrixView own = moments.view().row_range(block.first, vectors.columns);
      maps[index] = make_frame(skeleton, block, own.column_range(0, vectors.rows), frames[index]);
    } else {
      maps[index] = transposed(make_frame(skeleton, block, transposed(vectors), frames[index]));
    }
  };
  constexpr int least_tasks = 36;
  const auto count = static_cast<int>(offsets.size());
  const int parts = ceil_div(least_tasks, count);
  parallel_for(16 + count * parts, [&](int task) {
    if (task < 16) return make_map(task);
    task -= 16;
    const std::span positions = targets.positions;
    const std::size_t first = positions.size() * (task % parts) / parts;
    const std::size_t last = positions.size() * (task % parts + 1) / parts;
    sample(assembler, sources, targets, unit, task / parts, positions.subspan(first, last - first));
  });
  parallel_for(count * 8, [&](int task) {
    const int block = task % 8;
    for (int other = 0; other < 8; ++other) {
      const MatrixView entries = part(task / 8, block, other);
      if (entries.rows == 0) continue;
      multiply(product(maps[8 + block], entries), maps[other], values_of(entries), entries.stride);
    }
  });
  if (mirrors_apply) return;
  frames = {joined(std::span(frames).first(8), starts_[0][8]),
            joined(std::span(frames).last(8), starts_[1][8])};
}

}  // namespace farfold::detail
