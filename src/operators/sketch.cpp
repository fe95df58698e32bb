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
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// Adds a slab of one operator, which is `unit` times `entries`.
void add_slab(const Matrix& entries, double unit, const Matrix& probes, std::span<const int> inputs,
              SketchLayout layout, int offset, double* values) {
  const Matrix products = product(entries, probes);
  for (int i = 0; i < entries.rows(); ++i) {
    double* const own = values + inputs[i];
    for (int probe = 0; probe < probe_count; ++probe) {
      own[layout.products(probe, offset)] += unit * products[i][probe];
    }
    double& norm = own[layout.norms(offset)];
    norm = std::hypot(norm, unit * std::sqrt(square_sum(entries.row(i))));
  }
}

}  // namespace

Sketch make_sketch(const Assembler& assembler) {
  const NvtxRange range("operators: sketch");
  const SketchLayout layout{assembler.source().size(), assembler.target().size()};
  require_capacity(Device::cpu(), static_cast<double>(layout.size()) * sizeof(double),
                   "the sketch of the operators");
  LargeArray<double> values(layout.size());
  std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): results must repeat
  std::generate(values.begin() + layout.probe(0), values.end(),
                [&] { return (random() & 1) != 0 ? 1 : -1; });

  const std::vector<int> inputs = assembler.source().places();
  const std::vector<int> outputs = assembler.target().places();
  // [slab][its column][probe]
  std::vector probes(assembler.order(), Matrix(layout.outputs / assembler.order(), probe_count));
  const int run = assembler.slab_nodes();
  for (int o = 0; o < layout.outputs; ++o) {
    double* const row = probes[o / run % assembler.order()][o / assembler.nodes() * run + o % run];
    for (int j = 0; j < probe_count; ++j) row[j] = values[layout.probe(j) + outputs[o]];
  }
  parallel_for(offset_count, [&](int offset) {
    Matrix entries = assembler.slab_matrix();
    for (int index = 0; index < assembler.order(); ++index) {
      Matrix samples = assembler.sample(offset_at(offset), index);
      const double unit = unit_of(largest_magnitude(samples.values()));
      if (unit == 0) continue;
      for (double& value : samples.values()) value /= unit;
      assembler.spread(samples, assembler.slab_in(entries));
      add_slab(entries, unit, probes[index], inputs, layout, offset, values.data());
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
