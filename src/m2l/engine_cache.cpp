#include "m2l/engine_cache.hpp"

#include <algorithm>
#include <string>

#include "core/memory.hpp"
#include "m2l/dense/engines.hpp"

namespace farfold::detail {
namespace {

template <class Real>
std::unique_ptr<Engine<Real>> make_compressed_engine(const CompressedRequest& request) {
#if FARFOLD_WITH_CUDA
  if (request.device.is_cuda()) return make_cuda_compressed_engine<Real>(request);
#endif
  return make_cpu_compressed_engine<Real>(request);
}

}  // namespace

template <class Real>
void EngineCache<Real>::require_room(int levels) const {
  const int sets = operators_.kernel().traits().homogeneity ? std::min(levels, 1) : levels;
  const double entries = static_cast<double>(sets) * operators_.nodes() * operators_.nodes();
  const std::string what = "the operators of method " + std::string(to_string(options_.method)) +
                           " at order " + std::to_string(operators_.order());
  if (options_.method == Method::reference) {
    require_capacity(Device::cpu(), entries * offset_count * sizeof(double), what);
  } else if (options_.method == Method::gemv) {
    require_capacity(device_, entries * (offset_count + 8 * slot_count) * sizeof(Real), what);
  } else if (options_.method == Method::gemv_batched) {
    require_capacity(device_, entries * offset_count * sizeof(Real), what);
  }
}

template <class Real>
void EngineCache<Real>::expect_pairs(std::int64_t pairs) {
  // On a small tree, such as a molecule's, the error strays further from its estimate, and a few
  // more modes cost little time.
  constexpr std::int64_t few_pairs = 1'000'000;
  if (!careful_ && pairs != 0) careful_ = pairs < few_pairs;
}

template <class Real>
LevelEngine<Real> EngineCache<Real>::get(int level, Method method, Stream stream) {
  if (method == Method::reference) {
    const auto dense = operators_.dense<double>(level, device_.is_cuda() ? Device::cpu() : device_);
    return find_or_make(dense.matrices, dense.factor, method,
                        [&] { return make_reference_engine<Real>(dense); });
  }
  if (method == Method::gemv || method == Method::gemv_batched) {
    const auto dense = operators_.dense<Real>(level, device_);
    return find_or_make(dense.matrices, dense.factor, method, [&] {
      return method == Method::gemv ? make_gemv_engine(device_, dense, blas(), stream)
                                    : make_gemv_batched_engine(device_, dense, blas());
    });
  }
  const LevelOperators compressed =
      OperatorsAccess::level(operators_, level, careful_.value_or(false));
  if (compressed.set->rank == 0) return {};
  return find_or_make(compressed.set, compressed.factor, method, [&] {
    return make_compressed_engine<Real>(
        {device_, compressed.set, method == Method::folded, options_.reduced_precision});
  });
}

template <class Real>
template <class Make>
LevelEngine<Real> EngineCache<Real>::find_or_make(std::shared_ptr<const void> operators,
                                                  double factor, Method method, Make make) {
  if (factor == 0) return {};
  auto& engine = engines_[{std::move(operators), method}];
  if (!engine) engine = make();
  return {engine.get(), factor};
}

template <class Real>
Blas<Real>& EngineCache<Real>::blas() {
  if (!blas_) blas_ = make_blas<Real>(device_);
  return *blas_;
}

template class EngineCache<float>;
template class EngineCache<double>;

}  // namespace farfold::detail
