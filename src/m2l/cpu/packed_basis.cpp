#include "m2l/cpu/packed_basis.hpp"

#include <algorithm>
#include <array>

#include "folding.hpp"

namespace farfold::detail::cpu {
namespace {

/// A mode, or a sum of nodal values that is even or odd along each axis.
struct Term {
  int slot;
  /// Its part of an index into the basis [mode][node].
  int entry;
  double factor;
};

/// [class]: the terms that meet.
using Classes = std::array<std::vector<Term>, 8>;

/// Weak modes come first, so that sums over them round well.
Classes list_modes(const Basis& basis, bool folded, int rank, int first_slot) {
  Classes classes;
  for (int mode = rank - 1; mode >= 0; --mode) {
    const int odd = folded ? basis.space.digits_of(basis.parity[mode]) : 0;
    classes[odd].push_back({first_slot + mode, mode * basis.space.size(), 1});
  }
  return classes;
}

Classes list_nodes(int nodes, int first_slot) {
  Classes classes;
  for (int node = 0; node < nodes; ++node) classes[0].push_back({first_slot + node, node, 1});
  return classes;
}

/// Adds a butterfly for each node of one octant. It works in place: a class's sum takes the slot of
/// the image with the same number. A node on a mirror has fewer images, and as few classes.
Classes split_nodes(const Space& space, Side side, int first_slot,
                    std::vector<Butterfly>& butterflies) {
  Classes classes;
  for (int index = 0; index < space.components * space.positions(); ++index) {
    const int component = index / space.positions();
    const int own = space.digits_of(space.parity[component]);
    auto nodes = space.mirror_images(index % space.positions());
    for (int& node : nodes) node = space.index(component, node);
    const auto repeats = static_cast<double>(std::ranges::count(nodes, nodes[0]));
    Butterfly& butterfly = butterflies.emplace_back();
    for (int i = 0; i < 8; ++i) {
      const int slot = first_slot + nodes[i];
      const bool vanishes = std::ranges::find(nodes, nodes[i]) != nodes.begin() + i;
      butterfly.from[i] = vanishes && side == Side::target ? Slots::zero : slot;
      butterfly.to[i] = vanishes ? Slots::discarded : slot;
      if (vanishes) continue;
      classes[i ^ own].push_back({slot, nodes[0], side == Side::source ? 1 / repeats : 1});
    }
  }
  return classes;
}

struct Blocks {
  std::vector<BasisBlock> blocks;
  std::vector<int> taps;
  std::vector<double> weights;

  /// Makes each of `outputs` a sum over all `inputs`.
  void add(const std::vector<Term>& inputs, const std::vector<Term>& outputs,
           std::span<const double> basis) {
    const auto first_tap = static_cast<int>(taps.size());
    for (const Term& input : inputs) taps.push_back(input.slot);
    for (std::size_t first = 0; first < outputs.size(); first += Tiles::basis_outputs) {
      std::array<Term, Tiles::basis_outputs> tile{};
      BasisBlock block{first_tap, static_cast<int>(inputs.size()), {}};
      for (std::size_t i = 0; i < tile.size(); ++i) {
        tile[i] = first + i < outputs.size() ? outputs[first + i] : Term{Slots::discarded, 0, 0};
        block.to[i] = tile[i].slot;
      }
      blocks.push_back(block);
      for (const Term& input : inputs) {
        for (const Term& output : tile) {
          weights.push_back(input.factor * output.factor * basis[input.entry + output.entry]);
        }
      }
    }
  }
};

std::vector<double> sibling_signs(const Basis& basis, int rank, int width) {
  std::vector<double> signs(8 * width, 1);
  for (int octant = 0; octant < 8; ++octant) {
    for (int mode = 0; mode < rank; ++mode) {
      if (sign_flips(octant, basis.parity[mode])) {
        signs[octant * width + mode] = -1;
      }
    }
  }
  return signs;
}

template <class Real>
Buffer<Real> rounded(const Device& device, const std::vector<double>& values) {
  Buffer<Real> buffer(device, values.size(), "the change of basis");
  std::ranges::copy(values, buffer.data());
  return buffer;
}

}  // namespace

template <class Real>
PackedBasis<Real>::PackedBasis(const CompressedRequest& request, Side side, int rank, int width) {
  const Basis& basis = basis_of(request, side);
  const int values = basis.space.size();
  const bool source = side == Side::source;
  slots_ = source ? Slots{values, width} : Slots{width, values};
  const int first_node = source ? Slots::input(0) : slots_.output(0);
  const int first_mode = source ? slots_.output(0) : Slots::input(0);
  const Classes modes = list_modes(basis, request.folded, rank, first_mode);
  const Classes nodes = request.folded
                            ? split_nodes(basis.space, side, first_node, source ? before_ : after_)
                            : list_nodes(values, first_node);
  Blocks all;
  for (int i = 0; i < 8; ++i) {
    if (source) {
      all.add(nodes[i], modes[i], basis.vectors);
    } else {
      all.add(modes[i], nodes[i], basis.vectors);
    }
  }
  std::vector<Term> padding;
  for (int mode = rank; source && mode < width; ++mode)
    padding.push_back({first_mode + mode, 0, 0});
  all.add({}, padding, {});

  blocks_ = std::move(all.blocks);
  taps_ = std::move(all.taps);
  weights_ = rounded<Real>(request.device, all.weights);
  if (request.folded) signs_ = rounded<Real>(request.device, sibling_signs(basis, rank, width));
}

template class PackedBasis<float>;
template class PackedBasis<double>;

}  // namespace farfold::detail::cpu
