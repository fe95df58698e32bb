#include "fmm/virial/virial.hpp"

#include <utility>

#include "core/nvtx_range.hpp"
#include "fmm/virial/steps.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {

Virial::Virial(Device device, const Kernel& kernel)
    : device_(std::move(device)), is_even_(KernelAccess::shape(kernel).is_reciprocal) {}

ValueArray Virial::field(Scratch<std::byte>& storage, const Call& call, int values, bool is_float) {
  const std::int64_t bytes = call.to().points.size * values * (is_float ? 4 : 8);
  return {Strided<void>::dense(storage.grow(device_, bytes, "the virial's fields"), {}, values),
          is_float};
}

Call Virial::completed(Call call) {
  auto& [potential, gradient, hessian] = call.fields.arrays;
  const bool is_float = call.sources.charges.is_float;
  if (potential.first == nullptr) potential = field(potential_, call, 1, is_float);
  if (gradient.first == nullptr) gradient = field(gradient_, call, 3, is_float);
  call.virial_sum = &sum_;
  return call;
}

void Virial::run(const Call& call, bool in_double,
                 const std::function<void(const Call&)>& product) {
  const NvtxRange range("fmm: virial");
  const PointArray points = call.to().points;
  const ValueArray& given = call.fields.arrays[1];
  // The lever would magnify a float's rounding of the gradient too.
  const bool widens = in_double && given.is_float;
  Call forward = call;
  if (widens) forward.fields.arrays[1] = field(wide_gradient_, call, 3, false);
  const auto add = [&](const Call& part) {
    if (points.size != 0) product(part);
    sum_.add_moments(part, call.stream);
  };
  sum_.start(device_, VirialSum::Way::by_moments, points, call.fields.map, call.stream);
  // The energy has only the kernel's even part: the mean of the kernel and its transpose.
  if (!is_even_) {
    Call transposed = forward;
    transposed.direction = Direction::transposed;
    transposed.fields.arrays[2] = {};
    add(transposed);
    sum_.next_product();
  }
  add(forward);
  sum_.finish(call.virial, call.stream);
  if (!widens) return;
  for_each_row(call.device, given.size(points.size),
               Narrow{forward.fields.arrays[1].as<double>().first, given.as<float>().first},
               call.stream);
}

void Virial::drop_outgrown() noexcept {
  for (Scratch<std::byte>* array : {&potential_, &gradient_, &wide_gradient_}) {
    array->drop_outgrown();
  }
}

}  // namespace farfold::detail
