#include "operators/dense.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "core/buffer.hpp"
#include "core/nvtx_range.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

constexpr std::string_view dense_name = "the dense operators";
/// The most host memory that operators pass through on their way to a GPU.
constexpr std::size_t staging_bytes = std::size_t{64} << 20;

double dense_unit(const Assembler& assembler) {
  std::vector<double> peaks(offset_count);
  parallel_for(offset_count, [&](int index) {
    for (int slab = 0; slab < assembler.order(); ++slab) {
      const Matrix samples = assembler.sample(offset_at(index), slab);
      peaks[index] = std::max(peaks[index], largest_magnitude(samples.values()));
    }
  });
  const double unit = unit_of(largest_magnitude(peaks));
  return unit == 0 ? 1 : unit;
}

std::ptrdiff_t entries_of(const Assembler& assembler) {
  return std::ptrdiff_t{assembler.source().size()} * assembler.target().size();
}

template <class Real>
Slab<Real> slab_of(const Assembler& assembler, Real* matrix, int slab) {
  return {matrix + slab * assembler.slab_nodes(), assembler.target().size(), assembler.nodes()};
}

/// Takes an operator from the assembler's numbering to that of its spaces.
template <class Real>
void renumber(const Assembler& assembler, Real* matrix) {
  const std::vector<int> sources = assembler.source().places();
  const std::vector<int> targets = assembler.target().places();
  if (std::ranges::is_sorted(sources) && std::ranges::is_sorted(targets)) return;
  const std::vector<Real> before(matrix, matrix + entries_of(assembler));
  auto entry = before.begin();
  for (const int source : sources) {
    for (const int target : targets) matrix[source * targets.size() + target] = *entry++;
  }
}

/// Writes `count` operators from number `first` on, over `unit`, to host memory.
template <class Real>
void assemble_range(const Assembler& assembler, double unit, int first, int count, Real* to) {
  const std::ptrdiff_t entries = entries_of(assembler);
  parallel_for(count * assembler.order(), [&](int task) {
    const int index = task / assembler.order();
    const int slab = task % assembler.order();
    Matrix samples = assembler.sample(offset_at(first + index), slab);
    for (double& value : samples.values()) value /= unit;
    assembler.spread(samples, slab_of(assembler, to + index * entries, slab));
  });
  parallel_for(count, [&](int index) { renumber(assembler, to + index * entries); });
}

}  // namespace

std::vector<double> assemble_matrix(const Assembler& assembler, const Offset& offset) {
  std::vector<double> matrix(entries_of(assembler));
  for (int slab = 0; slab < assembler.order(); ++slab) {
    assembler.spread(assembler.sample(offset, slab), slab_of(assembler, matrix.data(), slab));
  }
  renumber(assembler, matrix.data());
  return matrix;
}

template <class Real>
DenseOperators<Real> assemble_dense(const Assembler& assembler, const Device& device) {
  const NvtxRange range("operators: assemble");
  const std::size_t entries = entries_of(assembler);
  const std::size_t bytes = entries * sizeof(Real);
  require_capacity(device, static_cast<double>(offset_count * bytes), dense_name);
  const auto buffer = std::make_shared<Buffer<Real>>(device, offset_count * entries, dense_name);
  const double unit = dense_unit(assembler);
  if (device.is_cuda()) {
    const auto batch =
        static_cast<int>(std::clamp<std::size_t>(staging_bytes / bytes, 1, offset_count));
    Buffer<Real> staging(Device::cpu(), batch * entries, dense_name);
    for (int first = 0; first < offset_count; first += batch) {
      const int count = std::min(batch, offset_count - first);
      assemble_range(assembler, unit, first, count, staging.data());
      copy_bytes(device, buffer->data() + first * entries, staging.data(), count * bytes);
    }
  } else {
    assemble_range(assembler, unit, 0, offset_count, buffer->data());
  }
  return {assembler.source().size(), assembler.target().size(), unit,
          std::shared_ptr<const Real>(buffer, buffer->data())};
}

template DenseOperators<float> assemble_dense(const Assembler&, const Device&);
template DenseOperators<double> assemble_dense(const Assembler&, const Device&);

}  // namespace farfold::detail
