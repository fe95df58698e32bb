#include "operators/sketch.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "core/memory.hpp"
#include "core/nvtx_range.hpp"
#include "operators/assembly.hpp"
#include "operators/offsets.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// The places in an expansion of `count` nodes from `first` on, as [component][node].
std::vector<int> places_of(const Space& space, int first, int count) {
  std::vector<int> places;
  for (int component = 0; component < space.components; ++component) {
    for (int node = first; node < first + count; ++node) {
      places.push_back(space.index(component, node));
    }
  }
  return places;
}

/// The places of a slab's inputs and outputs, and the probes on the latter.
struct SlabProbes {
  std::vector<int> inputs, outputs;
  Matrix probes;  ///< [output][probe]
};

/// Adds a part of one operator, which is `unit` times `entries`, [input][output].
void add_slab(const Matrix& entries, double unit, const SlabProbes& slab, SketchLayout layout,
              int offset, double* values) {
  const Matrix products = product(entries, slab.probes);
  for (int i = 0; i < entries.rows(); ++i) {
    double* const own = values + slab.inputs[i];
    for (int probe = 0; probe < probe_count; ++probe) {
      own[layout.products(probe, offset)] += unit * products[i][probe];
    }
    const double* const row = entries[i];
    double square = 0;
#pragma omp simd reduction(+ : square)
    for (int o = 0; o < entries.columns(); ++o) square += row[o] * row[o];
    own[layout.norms(offset)] = std::hypot(own[layout.norms(offset)], unit * std::sqrt(square));
  }
}

}  // namespace

Sketch make_sketch(const Assembler& assembler, bool transposed) {
  const NvtxRange range("operators: sketch");
  SketchLayout layout{assembler.source().size(), assembler.target().size()};
  if (transposed) std::swap(layout.inputs, layout.outputs);
  require_capacity(Device::cpu(), static_cast<double>(layout.size()) * sizeof(double),
                   "the sketch of the operators");
  LargeArray<double> values(layout.size());
  std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): results must repeat
  std::generate(values.begin() + layout.probe(0), values.end(),
                [&] { return (random() & 1) != 0 ? 1 : -1; });

  std::vector<SlabProbes> slabs(assembler.order());
  for (int index = 0; index < assembler.order(); ++index) {
    auto& [inputs, outputs, probes] = slabs[index];
    inputs = places_of(assembler.source(), 0, assembler.nodes());
    outputs = places_of(assembler.target(), index * assembler.slab_nodes(), assembler.slab_nodes());
    if (transposed) std::swap(inputs, outputs);
    probes = Matrix(static_cast<int>(outputs.size()), probe_count);
    for (int o = 0; o < probes.rows(); ++o) {
      for (int j = 0; j < probe_count; ++j) probes[o][j] = values[layout.probe(j) + outputs[o]];
    }
  }
  parallel_for(offset_count, [&](int offset) {
    const Offset d = offset_at(transposed ? reversed_index(offset) : offset);
    Matrix entries = assembler.slab_matrix();
    for (int index = 0; index < assembler.order(); ++index) {
      Matrix samples = assembler.sample(d, index);
      const double unit = unit_of(largest_magnitude(samples.values()));
      if (unit == 0) continue;
      for (double& value : samples.values()) value /= unit;
      assembler.spread(samples, assembler.slab_in(entries));
      if (transposed) {
        add_slab(detail::transposed(entries), unit, slabs[index], layout, offset, values.data());
      } else {
        add_slab(entries, unit, slabs[index], layout, offset, values.data());
      }
    }
  });

  const std::span sums = std::span(values).first(layout.probe(0));
  const double unit = unit_of(largest_magnitude(sums.subspan(layout.norms(0))));
  if (unit != 0) {
    for (double& value : sums) value /= unit;
  }
  return {std::make_shared<const LargeArray<double>>(std::move(values)), unit};
}

}  // namespace farfold::detail
