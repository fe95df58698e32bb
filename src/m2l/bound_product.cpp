#include "m2l/bound_product.hpp"

#include <algorithm>
#include <utility>

#include "m2l/check.hpp"

namespace farfold::detail {

template <class Real>
BoundProduct<Real>::BoundProduct(const Interactions& interactions, EngineCache<Real>& engines,
                                 Sense sense, Stream stream, const BoundProduct* replaced)
    : device_(engines.device()),
      interactions_(interactions),
      sense_(sense),
      input_size_(engines.operators().multipole_size()),
      output_size_(engines.operators().local_size()),
      schedule_(make_schedule(interactions, engines, sense, stream)) {
  if (sense == Sense::transposed) std::swap(input_size_, output_size_);
  std::size_t bytes = 0;
  for (const auto& pass : schedule_.passes) bytes = std::max(bytes, pass->scratch_bytes());
  if (replaced != nullptr && bytes <= replaced->scratch_bytes() &&
      replaced->scratch_bytes() <= bytes + bytes / 8) {
    scratch_ = replaced->scratch_;
  } else {
    scratch_ = std::make_shared<Buffer<std::byte>>(device_, bytes, "the plan's scratch");
  }
  if (engines.options().host_arrays && device_.is_cuda()) {
    host_arrays_.emplace(device_, interactions.source_count(), interactions.target_count(),
                         input_size_, output_size_);
  }
  // An `apply` of the plan that this one replaces may still be running.
  synchronize(device_, stream);
}

template <class Real>
void BoundProduct<Real>::run(const RightHandSides<Real>& vectors, Stream stream) {
  const auto work = [&](const Operands<Real>& rhs) { multiply(rhs, stream); };
  if (host_arrays_) return host_arrays_->run(vectors.count, vectors, work, stream);
  for (std::int64_t rhs = 0; rhs < vectors.count; ++rhs) work(vectors(rhs));
}

template <class Real>
Verdict BoundProduct<Real>::trial(const RightHandSides<Real>& vectors, EngineCache<Real>& engines,
                                  Stream stream) {
  TrialLocals<Real> locals(device_, interactions_.target_count(), host_arrays_);
  Verdict verdict;
  for (std::int64_t rhs = 0; rhs < vectors.count; ++rhs) {
    const Operands<Real> operands =
        tries_in_place(vectors) ? vectors(rhs) : locals.redirect(vectors(rhs), stream);
    multiply(operands, stream);
    verdict.include(judge<Real>(engines.operators().tolerance(), [&](int samples) {
      return measure_product(interactions_, engines, sense_, operands, samples, stream);
    }));
  }
  return verdict;
}

template <class Real>
void BoundProduct<Real>::multiply(const Operands<Real>& operands, Stream stream) {
  for (const auto& pass : schedule_.passes) pass->run(operands, scratch_->data(), stream);
}

template class BoundProduct<float>;
template class BoundProduct<double>;

}  // namespace farfold::detail
