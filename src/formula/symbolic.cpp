#include "formula/symbolic.hpp"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "formula/jumps.hpp"
#include "formula/limits.hpp"

namespace farfold::detail {
namespace {

/// One for all formulas, so that a fork can wait for it. A child cannot unlock its parent's.
std::recursive_mutex mutex;
[[maybe_unused]] const int watches_forks =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { std::construct_at(&mutex); });

}  // namespace

Program Symbolic::values() const {
  Program program = make_program(entries_of(pair_), true);
  if (const auto& near = core(0, Precision::full)) {
    add_core(program, is_within(near->radius, near->matrix),
             entries_of(derive_within(near->radius, near->pair, near->matrix, {})), true);
  }
  return program;
}

const Program& Symbolic::program(const DirectShape& shape, Precision precision,
                                 bool unit_vectors) const {
  const bool narrow = precision != Precision::full;
  unit_vectors = unit_vectors && narrow;
  const std::tuple key(shape, narrow, unit_vectors);
  const std::scoped_lock lock(mutex);
  if (programs_.contains(key)) return programs_.at(key);
  Program program = make_program(derive(general_, matrix_, shape, unit_vectors));
  // Parameters were merged without regard to their sizes, and constants only within the type's.
  if (program.parameter_range > (narrow ? 100 : 500)) {
    program = make_program(derive(pair_, matrix_, shape, unit_vectors));
  }
  if (const auto& near = core(shape.derivatives + (shape.dipoles ? 1 : 0), precision)) {
    const Matrix3 matrix = product(near->matrix, matrix_);
    add_core(program, is_within(near->radius, matrix),
             derive_within(near->radius, near->pair, matrix, shape), false);
  }
  return programs_[key] = std::move(program);
}

const std::optional<Core>& Symbolic::core(int derivatives, Precision precision) const {
  const std::pair key{derivatives, precision != Precision::full};
  const std::scoped_lock lock(mutex);
  if (!cores_.contains(key)) {
    const Graph& graph = general_.graph;
    const bool general = std::ranges::any_of(graph.needed(general_.outputs),
                                             [&](Id id) { return graph[id].op == Op::parameter; });
    cores_[key] = as_written_ ? std::nullopt : find_core(pair_, derivatives, key.second, general);
  }
  return cores_.at(key);
}

bool Symbolic::jumps(DirectShape shape) const {
  shape.nrhs = 1;
  const std::scoped_lock lock(mutex);
  if (!jumps_.contains(shape)) jumps_[shape] = has_jump(derive(pair_, matrix_, shape, false));
  return jumps_.at(shape);
}

const std::vector<Limit>& Symbolic::limits(DirectShape shape) const {
  shape.nrhs = 1;
  const std::scoped_lock lock(mutex);
  if (!limits_.contains(shape)) {
    limits_.emplace(shape, is_singular(pair_) ? std::vector<Limit>{}
                                              : find_limits(derive(pair_, matrix_, shape, false)));
  }
  return limits_.at(shape);
}

}  // namespace farfold::detail
