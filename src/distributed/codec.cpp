#include "distributed/codec.hpp"

#include <omp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "core/arithmetic.hpp"
#include "distributed/steps.hpp"
#include "m2l/for_each_row.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the basis of the ghosts";

}  // namespace

template <class Real>
Codec<Real>::Codec(const Device& device, const WireBasis& wire, int values, Side side,
                   Stream stream)
    : device_(device),
      input_size_(side == Side::source ? values : wire.modes),
      output_size_(side == Side::source ? wire.modes : values) {
  if (wire.basis.vectors.empty()) return;
  if (device.is_cuda()) {
    std::vector<Real> matrix;
    for (int i = 0; i < input_size_; ++i) {
      for (int o = 0; o < output_size_; ++o) {
        matrix.push_back(
            static_cast<Real>(side == Side::source ? wire.basis(o, i) : wire.basis(i, o)));
      }
    }
    matrix_ = Buffer<Real>(device, matrix, what, stream);
    return;
  }
  const auto set = std::make_shared<OperatorSet>();
  (side == Side::source ? set->source : set->target) = wire.basis;
  packed_.emplace(CompressedRequest{device, set, !wire.basis.parity.empty(), false}, side,
                  wire.modes, wire.modes);
  workers_ = omp_get_max_threads();
  work_ = Buffer<std::byte>(device, workers_ * packed_->change().slots.bytes(), what);
}

template <class Real>
void Codec<Real>::run(const Real* const* inputs, Real* const* outputs, std::int64_t count,
                      Stream stream) {
  if (packed_) return run_packed(inputs, outputs, count);
  const RecodeGhosts<Real> step{inputs, outputs, count, input_size_, output_size_, matrix_.data()};
  for_each_row(device_, ceil_div(count, step.cells), step, stream);
}

template <class Real>
void Codec<Real>::run_packed(const Real* const* inputs, Real* const* outputs, std::int64_t count) {
  constexpr std::int64_t batch = 256;
  const cpu::BasisChange<Real> change = packed_->change();
#pragma omp parallel for num_threads(std::min(omp_get_max_threads(), workers_)) if (count > batch)
  for (std::int64_t first = 0; first < count; first += batch) {
    std::array<cpu::BasisRow<Real>, batch> rows;
    std::size_t size = 0;
    for (std::int64_t i = first; i < std::min(first + batch, count); ++i) {
      if (inputs[i] == nullptr) {
        std::fill_n(outputs[i], output_size_, Real{0});
      } else {
        rows[size++] = {inputs[i], outputs[i]};
      }
    }
    cpu::loops<Real>().change_basis(change, std::span(rows).first(size), false,
                                    work_.data() + omp_get_thread_num() * change.slots.bytes());
  }
}

template class Codec<float>;
template class Codec<double>;

}  // namespace farfold::detail
