#include "distributed/wire_bases.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "farfold/detail/agreement.hpp"
#include "operators/matrix.hpp"

namespace farfold::detail {
namespace {

/// Gram-Schmidt, twice over. Modes of different parity are orthogonal already, and keep it.
void orthonormalise(Basis& basis, int modes) {
  const std::size_t size = basis.space.size();
  const auto vector = [&](int mode) { return std::span(basis.vectors).subspan(mode * size, size); };
  for (int mode = 0; mode < modes; ++mode) {
    for (int round = 0; round < 2; ++round) {
      for (int earlier = 0; earlier < mode; ++earlier) {
        if (!basis.parity.empty() && basis.parity[earlier] != basis.parity[mode]) continue;
        add_scaled(-dot(vector(earlier), vector(mode).data()), vector(earlier),
                   vector(mode).data());
      }
      const double norm = std::sqrt(square_sum(vector(mode)));
      for (double& value : vector(mode)) value = norm == 0 ? 0 : value / norm;
    }
  }
}

template <class T>
void broadcast(Ranks& ranks, std::span<T> values, int root) {
  constexpr std::size_t piece = std::size_t{1} << 30;
  for (auto bytes = std::as_writable_bytes(values); !bytes.empty();) {
    const std::size_t size = std::min(bytes.size(), piece);
    ranks.broadcast(bytes.first(size), root);
    bytes = bytes.subspan(size);
  }
}

std::shared_ptr<const WireBasis> share_basis(Ranks& ranks, const WireRequest& request, int level,
                                             int root) {
  struct Shape {
    Space space;
    int modes = 0;
    bool has_parity = false;
  } shape;
  std::shared_ptr<WireBasis> wire;
  together(ranks, [&] {
    wire = std::make_shared<WireBasis>();
    if (ranks.rank() != root) return;
    const auto set = OperatorsAccess::level(request.operators, level, request.guard_bits).set;
    if (set->rank == 0) return;
    wire->basis = request.sense == Sense::forward ? set->source : set->target;
    shape = {wire->basis.space, set->modes, !wire->basis.parity.empty()};
    orthonormalise(wire->basis, shape.modes);
  });
  broadcast(ranks, std::span(&shape, 1), root);
  if (shape.modes == 0) return nullptr;

  // A kernel with more components on its other side may have more modes than there are values.
  const std::size_t vectors = shape.modes < shape.space.size() ? shape.modes : 0;
  together(ranks, [&] {
    wire->modes = std::min(shape.modes, shape.space.size());
    wire->basis.space = shape.space;
    wire->basis.vectors.resize(vectors * shape.space.size());
    wire->basis.parity.resize(shape.has_parity ? vectors : 0);
  });
  broadcast(ranks, std::span(wire->basis.vectors), root);
  broadcast(ranks, std::span(wire->basis.parity), root);
  return wire;
}

}  // namespace

WireBases share_wire_bases(Ranks& ranks, const WireRequest& request, const Partition& partition) {
  // [level]: the first rank that has ghosts there, and so needs those operators anyway.
  std::array<double, max_level + 1> roots;
  roots.fill(ranks.size());
  for (const Halo::Entry& ghost : partition.halo.received) roots[ghost.level] = ranks.rank();
  ranks.minimum(roots);

  const Operators& operators = request.operators;
  std::shared_ptr<const WireBasis> nodal;
  together(ranks, [&] {
    nodal = std::make_shared<WireBasis>(WireBasis{
        request.sense == Sense::forward ? operators.multipole_size() : operators.local_size(), {}});
  });
  WireBases bases;
  std::shared_ptr<const WireBasis> last;
  for (int level = 0; level <= max_level; ++level) {
    const auto root = static_cast<int>(roots[level]);
    if (root == ranks.size() || !partition.uses(level)) continue;
    if (!request.compressed ||
        partition.own.is_top(level)) {  // the lattice operators are dense too
      bases[level] = nodal;
      continue;
    }
    if (!last || !OperatorsAccess::has_one_set(operators)) {
      last = share_basis(ranks, request, level, root);
    }
    bases[level] = last;
  }
  return bases;
}

}  // namespace farfold::detail
