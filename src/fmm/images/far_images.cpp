#include "fmm/images/far_images.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/nvtx_range.hpp"
#include "fmm/images/far_steps.hpp"
#include "fmm/images/virial_terms.hpp"
#include "fmm/sums/layers.hpp"
#include "physics/evaluate.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the far images";
/// A periodic sum of one source takes so many times as long as its model says.
constexpr double lone_source_cost = 8;
constexpr double most_summed = 1e6;

/// The distinct differences of two nodes, in sides of their cell.
PlaceDifferences differences_of(int order) {
  const std::vector<double> nodes = chebyshev_nodes(order);
  PlaceDifferences step{};
  for (int to = 0; to < order; ++to) {
    for (int from = 0; from < order; ++from) {
      const int sample = sample_of(order, to, from);
      step.differences[sample] = (nodes[to] - nodes[from]) / 2;
      step.samples = std::max(step.samples, sample + 1);
    }
  }
  return step;
}

using Counts = std::array<std::int64_t, 3>;

/// The middles of so many supercells to each side, from 0 on.
std::vector<Point> block_of(const FarImages::Key& key, const Counts& supercells) {
  std::vector<Point> middles(1);
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector<Point> before = middles;
    for (std::int64_t shift = -supercells[axis]; shift <= supercells[axis]; ++shift) {
      if (shift == 0) continue;
      for (Point x : before) {
        for (int i = 0; i < 3; ++i) x[i] += static_cast<double>(shift) * key.sides[axis][i];
        middles.push_back(x);
      }
    }
  }
  return middles;
}

/// The middles of the supercells beyond the block that have points within `range` of the first one.
/// Nothing if there may be more than `most`.
std::optional<std::vector<Point>> beyond_block(const FarImages::Key& key, double range,
                                               double most) {
  const std::array<Point, 3>& sides = key.sides;
  std::array<Point, 3> duals{};
  Counts supercells{};
  double count = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const Point normal = cross(sides[(axis + 1) % 3], sides[(axis + 2) % 3]);
    duals[axis] = scaled(normal, 1 / dot(normal, sides[axis]));
    if (key.supercells[axis] == 0) continue;
    const double reach = std::floor(range * std::sqrt(dot(duals[axis], duals[axis])) + 1);
    count *= 2 * reach + 1;
    if (!(count <= most)) return std::nullopt;
    supercells[axis] = static_cast<std::int64_t>(reach);
  }
  std::vector<Point> middles = block_of(key, supercells);
  std::erase_if(middles, [&](const Point& x) {
    const double distance = std::sqrt(dot(x, x));
    double overlap = 0;  // of the two supercells' widths along x
    bool in_block = true;
    for (int axis = 0; axis < 3; ++axis) {
      overlap += std::abs(dot(sides[axis], x)) / distance;
      in_block = in_block && std::llround(std::abs(dot(x, duals[axis]))) <= key.supercells[axis];
    }
    return in_block || distance - overlap > range;
  });
  return middles;
}

/// Points, and then units: the charges of sources that have only component c begin c before the
/// first unit.
std::vector<double> with_units(const std::vector<Point>& points, int components) {
  const std::size_t first_unit = 3 * points.size() + components - 1;
  std::vector<double> values(first_unit + components * points.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    std::ranges::copy(points[i], &values[3 * i]);
    values[first_unit + components * i] = 1;
  }
  return values;
}

Lattice lattice_of(const FarImages::Key& key) {
  std::array<Point, 3> rows{};
  for (int axis = 0; axis < 3; ++axis) {
    if (key.supercells[axis] != 0) rows[axis] = key.sides[axis];
  }
  Lattice lattice(rows);
  if (lattice.periods() == 1) lattice.gauge /= key.cells;
  return lattice;
}

Reach reach_of(const FarImages::Key& key, const Lattice& lattice) {
  Reach reach{};
  for (int axis = 0; axis < 3; ++axis) {
    for (const Point& side : key.sides) {
      reach.spread[axis] += std::abs(lattice.fraction(side, axis));
    }
    if (lattice.repeats[axis]) reach.spread[axis] *= lattice.height(axis);
  }
  reach.overhang = reach.spread;
  return reach;
}

}  // namespace

FarImages::Key::Key(const UnitCell& cell, const NearBlock& block, int nodes, double of_sums)
    : sides(cell.sides), supercells(block.supercells), order(nodes), accuracy(of_sums) {
  for (int axis = 0; axis < 3; ++axis) {
    for (double& x : sides[axis]) x *= static_cast<double>(block.supercell_side(axis));
    cells *= static_cast<double>(block.supercell_side(axis));
  }
  accuracy /= cells;  // their charges add up, and the result need not
}

FarImages::FarImages(const Device& device, const Kernel& kernel, const Summation& summation,
                     const Key& key, Stream stream)
    : key_(key),
      lattice_(lattice_of(key)),
      periodic_(summation.with(lattice_)),
      open_(summation.with(Lattice())),
      sources_(KernelAccess::shape(kernel).sources),
      targets_(KernelAccess::shape(kernel).targets) {
  const NvtxRange range("fmm: far images");
  PlaceDifferences place = differences_of(key.order);
  samples_ = place.samples;
  const std::int64_t count = std::int64_t{samples_} * samples_ * samples_;
  const std::int64_t column = count * targets_;
  table_ = {device, static_cast<std::size_t>(sources_ * column), what};

  const std::vector<Point> middles = block_of(key, key.supercells);
  supercells_ = std::ssize(middles);
  block_ = {device, with_units(middles, sources_), what, stream};

  Workspace workspace(device, stream, 0);
  place.sides = key.sides;
  place.points = workspace.take<Point>(count, what);
  for_each_row(device, count, place, stream);
  const auto units_at = [&](const double* given, std::int64_t points,
                            int component) -> DirectProblem {
    return {{given, false, points},
            SourceValues::packed(given + 3 * points + sources_ - 1 - component, sources_, false),
            place.points,
            count,
            {},
            targets_};
  };
  DirectProblem lone = units_at(block_.data(), supercells_, 0);
  lone.sources.size = 1;
  lone.reach = reach_of(key, lattice_);
  // A kernel that decays is summed over the supercells in its range. A lone source would leave
  // most of each vector idle.
  const double most = std::min(
      lone_source_cost * periodic_.cost(lone, key.accuracy) / open_.cost(lone, 0), most_summed);
  if (const auto others = beyond_block(key, periodic_.range(key.accuracy / 100), most)) {
    const std::vector<double> given = with_units(*others, sources_);
    const auto* const on_device = stage(workspace, std::span(given), what);
    for (int component = 0; component < sources_; ++component) {
      open_.run(workspace, units_at(on_device, std::ssize(*others), component), 0,
                table_.data() + component * column);
    }
    workspace.wait();
    return;
  }
  auto* const of_block = workspace.take<double>(column, what);
  for (int component = 0; component < sources_; ++component) {
    double* const values = table_.data() + component * column;
    const DirectProblem block = units_at(block_.data(), supercells_, component);
    open_.run(workspace, block, 0, of_block);
    lone.inputs = block.inputs;
    periodic_.run(workspace, lone, key.accuracy, values);
    for_each_row(device, column, Subtract{values, of_block}, stream);
  }
  workspace.wait();
}

void FarImages::apply(const Device& device, bool transposed, bool conjugated, double factor,
                      const double* from, double* to, Stream stream) const {
  const int nodes = key_.order * key_.order * key_.order;
  const ApplyFarImages step{table_.data(), samples_,   key_.order, sources_, targets_,
                            transposed,    conjugated, factor,     from,     to};
  for_each_row(device, std::int64_t{transposed ? sources_ : targets_} * nodes, step, stream);
}

// The energy is bilinear in the two sets of charges, and so a difference of two squares.
void FarImages::add_virial(const Device& device, bool transposed, const double* own,
                           const double* all, const Scale* scale, VirialSum& sum,
                           Stream stream) const {
  const int nodes = key_.order * key_.order * key_.order;
  const std::int64_t count = supercells_ * nodes;
  Workspace workspace(device, stream, 0);
  PlaceNodes place{key_.order,
                   {},
                   key_.sides,
                   reinterpret_cast<const Point*>(block_.data()),
                   own,
                   all,
                   0,
                   workspace.take<Point>(count, what),
                   workspace.take<double>(nodes, what)};
  std::ranges::copy(chebyshev_nodes(key_.order), place.nodes);
  auto* const fields = workspace.take<Field<double>>(count, what);
  auto* const of_lattice = workspace.take<double>(VirialTerms::entries, what);
  for (const double sign : {1, -1}) {
    if (sign < 0 && key_.cells == 1) break;
    place.share = sign / key_.cells;
    for_each_row(device, count, place, stream);
    DirectProblem problem{{place.points, false, nodes},
                          SourceValues::packed(place.charges, 1, false),
                          place.points,
                          count,
                          {.derivatives = 1, .transposed = transposed},
                          field_values(1)};
    open_.run(workspace, problem, 0, fields->values);
    problem.target_count = nodes;
    problem.reach = reach_of(key_, lattice_);
    periodic_.virial(workspace, problem, key_.accuracy, of_lattice);
    sum.add(count,
            FarMoment{nodes, place.points, place.charges, fields, of_lattice, sign * key_.cells / 4,
                      scale},
            stream);
  }
}

}  // namespace farfold::detail
