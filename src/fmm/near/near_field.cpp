#include "fmm/near/near_field.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "farfold/p2p/cpu.hpp"
#include "formula/interpreter.hpp"
#include "formula/symbolic.hpp"
#include "operators/parallel.hpp"
#include "physics/evaluate.hpp"

#if FARFOLD_WITH_CUDA
#include "core/cuda_check.hpp"
#include "formula/nvrtc.hpp"
#endif

namespace farfold::detail {
namespace {

constexpr int max_rhs = 16;
/// Of a source, so that a warp's batch fits into shared memory.
constexpr int max_inputs = 160;
/// A thread polls for an interrupt between groups, so those with more sources than this are cut
/// into pieces of about `work_a_piece` pairs of 1 / r.
constexpr std::int64_t many_sources = 1 << 16;
constexpr double work_a_piece = 2e8;

/// A plain callable as a functor. It's not called at distance zero.
struct Callback {
  const Kernel* kernel;
  double sign;

  template <class N>
  N operator()(const N& x, const N& y, const N& z) const {
    typename N::Real values[N::lanes] = {};
    for (int lane = 0; lane < N::lanes; ++lane) {
      const double r[3] = {sign * x[lane], sign * y[lane], sign * z[lane]};
      if (r[0] == 0 && r[1] == 0 && r[2] == 0) continue;
      double value = 0;
      KernelAccess::evaluate(*kernel, &r[0], &r[1], &r[2], 1, &value);
      values[lane] = static_cast<typename N::Real>(value);
    }
    return N::load(values);
  }
};

/// A callable that refuses distance zero is singular.
double call_at_zero(const Kernel& kernel) {
  const double zero = 0;
  double value = 0;
  try {
    KernelAccess::evaluate(kernel, &zero, &zero, &zero, 1, &value);
  } catch (const Error&) {
    return 0;
  }
  return value;
}

/// Of one right-hand side.
struct Widths {
  int inputs, outputs;
};

Widths widths_of(const Kernel& kernel, const DirectShape& shape) {
  const KernelShape& k = KernelAccess::shape(kernel);
  return {(shape.transposed ? k.targets : k.sources) * shape.inputs(),
          (shape.transposed ? k.sources : k.targets) * shape.outputs()};
}

/// What runs the jobs of one shape and precision.
struct Routine {
  std::vector<Limit> limits;
  decltype(Direct::on_cpu) on_cpu;
  decltype(Direct::on_cuda) on_cuda;
};

}  // namespace

class NearField::Routines {
 public:
  Routines(Device on, Kernel of)
      : device(std::move(on)), kernel(std::move(of)), direct(KernelAccess::direct(kernel).get()) {}

  const Routine& find(DirectShape shape, Precision precision) {
    if (direct != nullptr && direct->symmetric) shape.transposed = false;
    const std::tuple key(shape.derivatives, shape.dipoles, shape.nrhs, shape.transposed, precision);
    const std::scoped_lock lock(mutex_);
    if (!known_.contains(key)) known_.emplace(key, make(shape, precision));
    return known_.at(key);
  }

  const Device device;
  const Kernel kernel;
  const Direct* const direct;  ///< null for a plain callable

 private:
  [[nodiscard]] Routine make(const DirectShape& shape, Precision precision) const {
    check(shape);
    Routine routine{limits(shape), {}, {}};
    if (direct == nullptr) {
      const FunctorPair<Callback, false> pair{{&kernel, shape.transposed ? -1.0 : 1.0}};
      routine.on_cpu = [pair](const DirectJob& job, const TargetGroup& group, Limits at_zero, int) {
        with_mode(job, [&]<class Mode>(Mode) { sum_group<Mode, 16>(pair, job, group, at_zero); });
      };
      return routine;
    }
    if (shape.nrhs == 1 && !shape.dipoles && !shape.transposed &&
        shape.derivatives <= direct->compiled_derivatives) {
      routine.on_cpu = direct->on_cpu;
      routine.on_cuda = direct->on_cuda;
    }
    if (device.is_cuda() ? routine.on_cuda != nullptr : routine.on_cpu != nullptr) return routine;
    const Program* const program = &direct->formula->program(shape, precision);
    routine.on_cpu = [program](const auto&... arguments) {
      interpret_group(*program, arguments...);
    };
#if FARFOLD_WITH_CUDA
    if (device.is_cuda()) routine.on_cuda = load_pair(device, *program, routine.limits, precision);
#endif
    return routine;
  }

  void check(const DirectShape& shape) const {
    const std::string& name = kernel.traits().name;
    if (direct == nullptr && (shape.derivatives != 0 || shape.dipoles)) {
      fail(ErrorCode::unsupported, "kernel '", name,
           "' is a plain callable, which has no gradient, Hessian or dipoles: make it with "
           "make_kernel, or trace it");
    }
    const int most = direct == nullptr ? 1 : max_inputs / widths_of(kernel, shape).inputs;
    if (shape.nrhs > most) {
      fail(ErrorCode::unsupported, "kernel '", name, "' takes at most ", most,
           " right-hand sides in one direct interaction, not ", shape.nrhs);
    }
  }

  [[nodiscard]] std::vector<Limit> limits(const DirectShape& shape) const {
    std::vector<Limit> one;
    if (direct != nullptr) one = direct->formula->limits(shape);
    const Widths widths = widths_of(kernel, shape);
    if (KernelAccess::shape(kernel).entries() == 1) {
      const std::optional<double> given = kernel.traits().at_zero;
      const double value = given ? *given : call_at_zero(kernel);
      if (given || value != 0) {
        std::erase_if(one,
                      [](const Limit& limit) { return limit.output == 0 && limit.input == 0; });
      }
      if (value != 0) one.push_back({0, 0, value});
    }
    std::vector<Limit> all;
    for (int rhs = 0; rhs < shape.nrhs; ++rhs) {
      for (const auto& [output, input, value] : one) {
        all.push_back({rhs * widths.outputs + output, rhs * widths.inputs + input, value});
      }
    }
    return all;
  }

  std::mutex mutex_;
  std::map<std::tuple<int, bool, int, bool, Precision>, Routine> known_;
};

NearField::NearField(const Device& device, const Kernel& kernel)
    : routines_(std::make_shared<Routines>(device, kernel)) {
  const KernelTraits& traits = kernel.traits();
  if (device.is_cuda() && routines_->direct == nullptr) {
    fail(ErrorCode::unsupported, "kernel '", traits.name,
         "' is a plain callable, which cannot run on ", device.name(),
         ": make it with make_kernel, or trace it");
  }
  if (!std::isfinite(traits.at_zero.value_or(0))) {
    fail(ErrorCode::invalid_argument, "at_zero of kernel '", traits.name, "' is ", *traits.at_zero,
         ", but must be finite");
  }
}

void NearField::require(const DirectShape& shape, Precision precision) const {
  routines_->find(shape, precision);
}

Limits NearField::limits(const DirectShape& shape, Precision precision) const {
  const Limits all = routines_->find(shape, precision).limits;
  return all.first(all.size() / shape.nrhs);
}

int NearField::most_rhs(const DirectShape& shape) const {
  if (routines_->direct == nullptr) return 1;
  const auto [inputs, outputs] = widths_of(routines_->kernel, shape);
  int nrhs = max_rhs;
  while (nrhs > 1 && std::int64_t{nrhs} * std::max(inputs, outputs) > most_batched_values)
    nrhs /= 2;
  return nrhs;
}

double NearField::pair_cost(const DirectShape& shape) const {
  // In multiply-adds, with those that find the distance.
  constexpr double distance = 6;
  constexpr double laplace = 12;
  constexpr double interpreter = 2.5;
  const Direct* const direct = routines_->direct;
  if (direct == nullptr) return interpreter * interpreter;
  const bool interpreted = !routines_->device.is_cuda() && (shape.nrhs > 1 || !direct->on_cpu);
  return (interpreted ? interpreter : 1) *
         (distance + direct->formula->program(shape, Precision::full).cost()) / laplace;
}

void NearField::run(const DirectJob& job, [[maybe_unused]] Stream stream) const {
  if (job.group_count == 0) return;
#if FARFOLD_WITH_CUDA
  if (routines_->device.is_cuda()) {
    const Routine& routine = routines_->find(job.shape, job.precision);
    return check_cuda(static_cast<cudaError_t>(routine.on_cuda(job, routine.limits, stream)),
                      "launching the direct interaction");
  }
#endif
  run_on_vectors(job, widest_vectors());
}

void NearField::run_on_vectors(const DirectJob& job, int vector_bytes) const {
  const Routine& routine = routines_->find(job.shape, job.precision);
  parallel_for(job.group_count, [&](int index) {
    const TargetGroup& group = job.groups[index];
    std::int64_t sources = 0;
    for (const SourceRun run : std::span(job.runs + group.first_run, group.runs)) {
      sources += run.end - run.begin;
    }
    if (sources <= many_sources) return routine.on_cpu(job, group, routine.limits, vector_bytes);
    const double work = pair_cost(job.shape) * static_cast<double>(sources);
    const auto step = static_cast<std::int32_t>(std::ceil(work_a_piece / work));
    for (std::int32_t done = 0; done < group.targets; done += step) {
      check_interrupt();
      routine.on_cpu(job,
                     {group.first_target + done, std::min(step, group.targets - done),
                      group.first_run, group.runs, group.first_output + done},
                     routine.limits, vector_bytes);
    }
  });
}

}  // namespace farfold::detail
