#include "sums.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <utility>

namespace farfold::fmm3d {
namespace {

constexpr double tightest = 1e-12;
constexpr double loosest = 0.1;
/// A tolerance that is out of reach gives way, but no further than this.
constexpr double loosest_stand_in = 1e-6;

[[noreturn]] void refuse(const std::string& message) {
  throw Error(ErrorCode::invalid_argument, message);
}

}  // namespace

Device default_device() {
  const char* const given = std::getenv("FARFOLD_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  const std::string name = given == nullptr ? "" : given;
  if (name.empty()) return Device::cuda_count() > 0 ? Device::cuda() : Device::cpu();
  if (name == "cpu") return Device::cpu();
  if (name == "cuda") return Device::cuda();
  for (int index = 0; index < 1024; ++index) {
    if (name == "cuda:" + std::to_string(index)) return Device::cuda(index);
  }
  refuse("FARFOLD_DEVICE is '" + name + "', but must be 'cpu', 'cuda' or 'cuda:N'");
}

Sums::Sums(std::int64_t nd, Points sources, Points targets)
    : nd_(nd), sources_(sources), targets_(targets) {
  if (nd < 1 || nd > INT32_MAX / 4) {
    refuse("nd is " + std::to_string(nd) + ", but must be from 1 to " +
           std::to_string(INT32_MAX / 4));
  }
}

Sums Sums::fast(std::int64_t nd, Points sources, Points targets, double eps, Device device) {
  if (std::isnan(eps)) refuse("eps is NaN");
  Sums sums(nd, sources, targets);
  sums.tolerance_ = std::clamp(eps, tightest, loosest);
  sums.device_ = std::move(device);
  sums.sites_ = Sites::of(sources, targets, sums.calls_);
  sums.sources_ = sums.sites_->sources();
  sums.targets_ = sums.sites_->targets();
  return sums;
}

Sums Sums::direct(std::int64_t nd, Points sources, Points targets, double thresh) {
  if (!std::isfinite(thresh))
    refuse("thresh is " + std::to_string(thresh) + ", but must be finite");
  Sums sums(nd, sources, targets);
  sums.thresh_ = thresh;
  return sums;
}

Kernel Sums::kernel_of(const Green& green) const {
  const double thresh = thresh_.value_or(0);
  if (thresh <= 0 && green.built_in) return green.built_in();
  const auto cut_off = [&](const Formula& x, const Formula& y, const Formula& z) {
    FormulaMatrix matrix = green.formula(x, y, z);
    if (thresh <= 0) return matrix;
    const Formula gap = sqrt(x * x + y * y + z * z) - Formula::parameter(thresh);
    for (auto& row : matrix.rows) {
      for (Formula& entry : row) entry = where_positive(gap, entry);
    }
    return matrix;
  };
  return trace_kernel(cut_off, {.name = green.name, .at_zero = 0});
}

void Sums::evaluate(const Kernel& kernel, At at, std::int64_t nrhs, Inputs<double> inputs,
                    Outputs<double> outputs) const {
  const AnyPoints targets = at == At::sources ? sources_ : targets_;
  if (thresh_) return direct_sum(device_, kernel, sources_, targets, inputs, outputs);
  detail::Request request{device_, kernel, sources_, {}, {}, {}, {}, {}, Softening({})};
  if (at == At::targets) request.targets = targets;
  request.options.host_arrays = true;
  request.options.right_hand_sides = static_cast<int>(nrhs);
  request.keeps_tree = true;
  request.repeats = static_cast<double>(calls_);
  for (double& tolerance = request.options.tolerance = tolerance_;;
       tolerance = std::min(10 * tolerance, loosest_stand_in)) {
    try {
      return detail::evaluate(request, inputs, outputs);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unreachable_tolerance || tolerance >= loosest_stand_in) throw;
    }
  }
}

template <class T>
std::array<Values<T>, 3> Sums::run(const Green& green, At at, Values<T>& charges,
                                   Values<T>& dipoles, int derivatives) const {
  const Kernel kernel = kernel_of(green);
  const std::int64_t nrhs = std::max(charges.nrhs(), dipoles.nrhs());
  std::array<Values<T>, 3> fields;
  for (int field = 0; field <= derivatives; ++field) {
    fields[field] = {nrhs, count(at), kernel.target_components() * std::max(3 * field, 1)};
  }
  if (count(at) == 0 || sources_.empty()) return fields;
  evaluate(kernel, at, nrhs,
           {charges.template view<const double>(), dipoles.template view<const Point>()},
           {fields[0].template view<double>(), fields[1].template view<Point>(),
            fields[2].template view<std::array<double, 6>>()});
  return fields;
}

template std::array<Values<double>, 3> Sums::run(const Green&, At, Values<double>&, Values<double>&,
                                                 int) const;
template std::array<Values<Complex>, 3> Sums::run(const Green&, At, Values<Complex>&,
                                                  Values<Complex>&, int) const;

}  // namespace farfold::fmm3d
