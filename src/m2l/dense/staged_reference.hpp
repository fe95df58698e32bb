#pragma once

// Method::reference on CUDA arrays. A kernel copies the multipoles to pinned host memory, a host
// function in the same stream sums, and a kernel stores the sums: ordered and capturable like any
// other method.

#include <cstring>

#include "core/cuda_check.hpp"
#include "core/runtime.hpp"
#include "m2l/dense/reference.hpp"

namespace farfold::detail {

template <class Real>
class StagedReferencePass final : public Pass<Real> {
 public:
  StagedReferencePass(const DenseOperators<double>& operators, const LevelRun& run, Stream stream)
      : operators_(operators),
        run_(run),
        host_lists_(run.interactions.to(Device::cpu(), stream)),
        sources_{8 * run.source_begin, 8 * (run.source_end - run.source_begin)},
        targets_{8 * run.target_begin, 8 * (run.target_end - run.target_begin)},
        multipoles_(std::static_pointer_cast<Real>(
            runtime::pin(sizeof(Real) * sources_.boxes * operators.multipole_size, what))),
        sums_(std::static_pointer_cast<double>(
            runtime::pin(sum_bytes<double>(targets_.boxes, operators.local_size), what))),
        table_(host_lists_.source_count()) {
    for (std::int64_t row = 0; row < sources_.boxes; ++row) {
      const std::int32_t cell = host_lists_.arrays().source_cells[sources_.first_box + row];
      if (cell >= 0) table_[cell] = multipoles_.get() + row * operators.multipole_size;
    }
  }

  [[nodiscard]] std::size_t scratch_bytes() const override { return 0; }

  void run(const Operands<Real>& operands, std::byte* /*scratch*/, Stream stream) override {
    const GatherBoxes<Real> gather{run_.interactions.arrays().source_cells + sources_.first_box,
                                   operands.multipoles, multipoles_.get()};
    launch_rows(sources_.boxes, gather, stream);
    check_cuda(cudaLaunchHostFunc(stream.handle(), sum_on_host, this),
               "enqueuing the reference method");
    store_sums(run_, targets_, sums_.get(), operands, stream);
  }

 private:
  static constexpr const char* what = "the reference method's expansions";

  /// Reads only what stays fixed, since later calls may be enqueued before it runs.
  static void CUDART_CB sum_on_host(void* pass) {
    const auto& self = *static_cast<const StagedReferencePass*>(pass);
    const DenseOperators<double>& operators = self.operators_;
    std::memset(self.sums_.get(), 0, sum_bytes<double>(self.targets_.boxes, operators.local_size));
    add_reference_sums<Real>(operators, self.host_lists_.arrays(),
                             {nullptr, operators.multipole_size, self.table_.data()}, self.targets_,
                             self.sums_.get());
  }

  const DenseOperators<double>& operators_;
  LevelRun run_;
  Interactions host_lists_;
  Chunk sources_, targets_;
  std::shared_ptr<Real> multipoles_;
  std::shared_ptr<double> sums_;
  std::vector<const Real*> table_;  ///< [cell]: its copy in `multipoles_`
};

}  // namespace farfold::detail
