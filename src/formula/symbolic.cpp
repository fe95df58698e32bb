#include "formula/symbolic.hpp"

#include <utility>

#include "formula/limits.hpp"

namespace farfold::detail {

std::shared_ptr<const Symbolic> Symbolic::of(const Formula& value) {
  PairFormula pair;
  pair.inputs = 1;
  const Id root = pair.graph.admit({&value, 1})[0];
  pair.outputs = {pair.graph.product(root, pair.graph.variable(variable::first_input))};
  return std::make_shared<const Symbolic>(std::move(pair));
}

const Program& Symbolic::program(const DirectShape& shape, Precision precision) const {
  const bool narrow = precision != Precision::full;
  const Key key{shape.derivatives, shape.dipoles, shape.nrhs, shape.transposed, narrow};
  const std::scoped_lock lock(mutex_);
  if (!programs_.contains(key)) {
    Program program = make_program(derive(pair_, matrix_, shape, narrow));
    if (const auto& near = core(shape.derivatives + (shape.dipoles ? 1 : 0), precision)) {
      const Matrix3 matrix = product(near->matrix, matrix_);
      program = with_core(std::move(program), make_program(is_within(near->radius, matrix)),
                          make_program(derive_within(near->radius, near->pair, matrix, shape)));
    }
    programs_.emplace(key, std::move(program));
  }
  return programs_.at(key);
}

const std::optional<Core>& Symbolic::core(int derivatives, Precision precision) const {
  const std::pair key{derivatives, precision != Precision::full};
  const std::scoped_lock lock(mutex_);
  if (!cores_.contains(key)) cores_.emplace(key, find_core(pair_, derivatives, key.second));
  return cores_.at(key);
}

const std::vector<Limit>& Symbolic::limits(DirectShape shape) const {
  shape.nrhs = 1;
  const Key key{shape.derivatives, shape.dipoles, shape.nrhs, shape.transposed, false};
  const std::scoped_lock lock(mutex_);
  if (!limits_.contains(key)) {
    limits_.emplace(key, is_singular(pair_) ? std::vector<Limit>{}
                                            : find_limits(derive(pair_, matrix_, shape, false)));
  }
  return limits_.at(key);
}

}  // namespace farfold::detail
