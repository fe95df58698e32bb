// Method::reference on CUDA arrays. A kernel copies the multipoles to pinned host memory, a host
// function in the same stream sums, and a kernel stores the sums: ordered and capturable like any
// other method.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

#include "core/cuda_handles.hpp"
#include "m2l/dense/reference.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the reference method's expansions";

template <class Real>
class StagedReferencePass final : public Pass<Real> {
 public:
  StagedReferencePass(const DenseOperators<double>& operators, const LevelRun& run, Stream stream)
      : operators_(operators),
        run_(run),
        host_lists_(run.interactions.to(Device::cpu(), stream)),
        sources_{8 * run.source_begin, 8 * (run.source_end - run.source_begin)},
        targets_{8 * run.target_begin, 8 * (run.target_end - run.target_begin)},
        multipoles_(
            allocate_pinned<Real>(sizeof(Real) * sources_.boxes * operators.multipole_size, what)),
        sums_(allocate_pinned<double>(sum_bytes<double>(targets_.boxes, operators.local_size),
                                      what)) {}

  [[nodiscard]] std::size_t scratch_bytes() const override { return 0; }

  void run(const Operands<Real>& operands, std::byte* /*scratch*/, Stream stream) override {
    const GatherBoxes<Real> gather{run_.interactions.arrays().source_cells + sources_.first_box,
                                   operands.multipoles, multipoles_.get()};
    launch_rows(sources_.boxes, gather, stream);
    check_cuda(cudaLaunchHostFunc(stream.handle(), sum_on_host, this),
               "enqueuing the reference method");
    store_sums(run_, targets_, operators_.local_size, sums_.get(), operands, stream);
  }

 private:
  /// Reads only what stays fixed, since later calls may be enqueued before it runs.
  static void CUDART_CB sum_on_host(void* pass) {
    const auto& self = *static_cast<const StagedReferencePass*>(pass);
    reference_sums<Real>(
        self.operators_, self.host_lists_.arrays(),
        {{self.multipoles_.get(), self.operators_.multipole_size}, self.sources_.first_box},
        self.targets_, self.sums_.get());
  }

  const DenseOperators<double>& operators_;
  LevelRun run_;
  Interactions host_lists_;
  Chunk sources_, targets_;
  Pinned<Real> multipoles_;
  Pinned<double> sums_;
};

}  // namespace

template <class Real>
std::unique_ptr<Pass<Real>> make_staged_reference_pass(const DenseOperators<double>& operators,
                                                       const LevelRun& run, Stream stream) {
  return std::make_unique<StagedReferencePass<Real>>(operators, run, stream);
}

template std::unique_ptr<Pass<float>> make_staged_reference_pass(const DenseOperators<double>&,
                                                                 const LevelRun&, Stream);
template std::unique_ptr<Pass<double>> make_staged_reference_pass(const DenseOperators<double>&,
                                                                  const LevelRun&, Stream);

}  // namespace farfold::detail
