#include "mpi/support.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "support/arrays.hpp"
#include "support/charges.hpp"

namespace farfold::test {
namespace {

Cells tree_around(const std::vector<Point>& points, int depth) {
  std::set<std::array<std::int64_t, 4>> found;
  for (const Point& point : points) {
    for (int level = 0; level <= depth; ++level) {
      const auto at = [&](int a) { return static_cast<std::int64_t>(std::ldexp(point[a], level)); };
      found.insert({level, at(0), at(1), at(2)});
    }
  }
  Cells cells;
  cells.reserve(found.size());
  for (const auto& [level, x, y, z] : found) cells.push_back({level, x, y, z});
  std::ranges::shuffle(cells, Random(1));
  return cells;
}

}  // namespace

Cells full_tree(int depth) {
  Cells cells;
  for (int level = 0; level <= depth; ++level) cells = joined(cells, full_level(level));
  return cells;
}

Cells surface_tree(int depth) {
  Random random(2);
  std::vector<Point> points(std::size_t{8} << 2 * depth);
  for (Point& point : points) {
    point = uniform_point(random);
    const double length = std::hypot(point[0], point[1], point[2]);
    for (double& coordinate : point) coordinate = 0.5 + 0.49 * coordinate / length;
  }
  return tree_around(points, depth);
}

Cells clustered_tree() {
  Random random(3);
  std::vector<Point> points(400);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const double spread = std::ldexp(1.0, -static_cast<int>(i % 9));
    for (double& coordinate : points[i]) {
      const double moved = (i % 2 == 0 ? 0 : 0.37) + spread * uniform(random) / 2;
      coordinate = moved - std::floor(moved);  // the first clump has a part in every corner
    }
  }
  return tree_around(points, 10);
}

Share::Share(const Cells& all, Split split) : whole_count(all.size()) {
  const int size = world_size();
  Random random(4);
  for (std::size_t i = 0; i < all.size(); ++i) {
    // Slanted, so that it cuts through families whatever the number of ranks.
    const Cell& cell = all[i];
    const double along = std::ldexp(
        0.8 * (static_cast<double>(cell.x) + 0.5) + 0.2 * (static_cast<double>(cell.y) + 0.5),
        -static_cast<int>(cell.level));
    auto owner = static_cast<int>(along * size);
    if (split == Split::scattered) owner = static_cast<int>(random() % size);
    if (split == Split::gaps && size > 1) owner = 2 * static_cast<int>(along * (size >> 1)) + 1;
    if (owner != world_rank()) continue;
    cells.push_back(cell);
    indices.push_back(i);
  }
}

Values Share::take(const Values& whole, int size) const {
  Values part;
  for (std::size_t rhs = 0; rhs < whole.size() / (whole_count * size); ++rhs) {
    for (const std::size_t index : indices) {
      const double* const first = &whole[(rhs * whole_count + index) * size];
      part.insert(part.end(), first, first + size);
    }
  }
  return part;
}

Values Share::unite(const Values& part, int size, int nrhs) const {
  Values whole(nrhs * whole_count * size);
  for (std::size_t i = 0; i < nrhs * indices.size(); ++i) {
    const std::size_t row = i / indices.size() * whole_count + indices[i % indices.size()];
    std::copy_n(&part[i * size], size, &whole[row * size]);
  }
  MPI_Allreduce(MPI_IN_PLACE, whole.data(), static_cast<int>(whole.size()), MPI_DOUBLE, MPI_SUM,
                MPI_COMM_WORLD);
  return whole;
}

template <class Real>
double difference_from_one_rank(const Problem& problem, const Device& device, const Trial& trial) {
  const Operators& operators = problem.operators;
  const int in = trial.transposed ? operators.local_size() : operators.multipole_size();
  const int out = trial.transposed ? operators.multipole_size() : operators.local_size();
  // The inputs of a transpose are taken from the multipoles, which are no shorter here.
  Values inputs = problem.multipoles;
  inputs.resize(problem.sources.size() * in);
  const auto product = [&](auto& plan, const Values& given, std::size_t cells) {
    const auto from = copy_to(device, converted<Real>(given));
    auto to = copy_to(device, std::vector<Real>(cells * out, NAN));
    if (trial.transposed) {
      plan.apply_transposed(from, to, {}, {.overwrite = true});
    } else {
      plan.apply(from, to, {}, {.overwrite = true});
    }
    return converted<double>(to.to_host());
  };

  const Share share(problem.sources, trial.split);
  DistributedM2L<Real> plan(MPI_COMM_WORLD, device, operators, share.cells, trial.options);
  const Values actual = share.unite(product(plan, share.take(inputs, in), share.cells.size()), out);

  double difference = 0;
  if (world_rank() == 0) {
    M2L<Real> whole(device, operators,
                    Interactions::from_cells(problem.sources, {.period = trial.options.period}),
                    {trial.options.method, trial.options.reduced_precision});
    const Values expected = product(whole, inputs, problem.sources.size());
    for (std::int64_t level = 0; level <= max_level; ++level) {
      Values a;
      Values b;
      for (std::size_t i = 0; i < expected.size(); ++i) {
        if (problem.sources[i / out].level != level) {
          i += out - 1;
          continue;
        }
        a.push_back(actual[i]);
        b.push_back(expected[i]);
      }
      difference = std::max(difference, relative_error(a, b));
    }
  }
  MPI_Bcast(&difference, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return difference;
}

template double difference_from_one_rank<float>(const Problem&, const Device&, const Trial&);
template double difference_from_one_rank<double>(const Problem&, const Device&, const Trial&);

}  // namespace farfold::test
