#include "distributed/fmm/solver.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <exception>
#include <utility>
#include <vector>

#include "core/nvtx_range.hpp"
#include "distributed/fmm/precision.hpp"
#include "fmm/pairs/softening.hpp"
#include "fmm/sums/net_charge.hpp"
#include "operators/waves.hpp"
#include "physics/evaluate.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {
namespace {

/// Of the tolerance. The proxies' error is one side's half of what the probe finds.
constexpr double first_proxy_share = 0.26;
constexpr double least_tolerance = 1e-12;
/// Beyond these, cells of a quarter of the extent are too wide for proxies.
constexpr double most_wavelengths = 8;

/// The first value of each `agree`, so that ranks in different calls notice.
enum class Collective { set_points = 1, set_targets, set_period, apply, apply_transposed };

Shared call_of(Collective call) {
  return {"the call that they make", static_cast<double>(call), true};
}

double opinion(bool has_one, double value) { return has_one ? value : Shared::no_opinion; }

/// One number that any change of the period would change.
Shared digest(const Period& period) {
  double sum = 0;
  for (const auto& vector : period.vectors()) {
    for (const double entry : vector) sum = 1.375 * sum + entry;
  }
  return {"the period", sum, true};
}

void refuse_short_waves(const Kernel& kernel, double extent, double tolerance) {
  const double waves = wavelengths(kernel, extent);
  const double damping =
      KernelAccess::shape(kernel).wavenumber.imag() * extent * most_wavelengths / waves / 4;
  if (waves <= most_wavelengths || std::exp(-damping) < tolerance) return;
  fail(ErrorCode::unsupported, "DistributedFmm does not serve short waves: the points span ", waves,
       " wavelengths, and its limit is ", most_wavelengths,
       ", unless the wave falls to the tolerance within ", most_wavelengths / 4);
}

}  // namespace

RankSolver::RankSolver(std::shared_ptr<Ranks> ranks, const Device& device, const Kernel& kernel,
                       const FmmOptions& options, bool is_float)
    : ranks_(std::move(ranks)),
      device_(device),
      kernel_(kernel),
      is_float_(is_float),
      settings_(std::make_unique<Settings>(device, kernel, options, is_float)),
      solvers_(device, kernel, is_float),
      sums_{options.tolerance,
            {first_proxy_share * options.tolerance / (options.derivatives ? 100 : 1)}},
      arrays_(device) {}

std::span<const LevelReport> RankSolver::levels() const noexcept {
  return sums_.own ? sums_.own->refiner().levels() : std::span<const LevelReport>();
}

const PointLayout& RankSolver::layout() const {
  if (!layout_) fail(ErrorCode::invalid_argument, "there are no points yet: call set_points");
  if (awaits_points_) {
    fail(ErrorCode::invalid_argument, "the points were set before set_period: call set_points");
  }
  return *layout_;
}

Sites RankSolver::read(std::string_view name, AnyPoints points, AnyReals radii,
                       Stream stream) const {
  Workspace host(Device::cpu(), stream, 0);
  PointArray array = place_points(host, check_points(name, points), {}, name);
  admit(host, array, name);
  const auto softening = take_radii(host.device(), settings_->kernel_, settings_->box_.lattice(),
                                    radii, array.size, stream);
  Sites sites(array.size);
  for (std::int64_t i = 0; i < array.size; ++i)
    sites[i] = {array[i], softening ? softening->values.data()[i] : 0};
  return sites;
}

void RankSolver::require_one_kernel(const SharedSpace& space) const {
  // The samples below show neither of these.
  constexpr int entries = 9;
  std::array<Shared, entries + 1> shared{};
  for (int i = 0; i < entries; ++i)
    shared[i] = {"an entry of the kernel's anisotropy", space.map().matrix[i / 3][i % 3]};
  shared[entries] = {"the kernel's at_zero", kernel_.traits().at_zero.value_or(DBL_MAX), true};
  agree(*ranks_, nullptr, shared);

  // Each at a quarter of the last one's distance, since any may lie in a tail or a flat core.
  constexpr int samples = 21;
  std::array<double, std::size_t{2} * samples> least{};
  together(*ranks_, [&] {
    for (int i = 0; i < samples; ++i) {
      const double width = std::ldexp(space.extent > 0 ? space.extent : 1, -2 * i - 1);
      for (const double value : kernel_.values(1.13 * width, 0.37 * width, -0.21 * width)) {
        least[i] = 0.75 * least[i] + (std::isnormal(value) ? value : 0);
      }
      least[samples + i] = -least[i];
    }
  });
  ranks_->minimum(least);
  // Processors round differently.
  const double slack = std::max(settings_->options_.tolerance / 10, 1e-12);
  for (int i = 0; i < samples; ++i) {
    const double low = least[i];
    const double high = -least[samples + i];
    if (high - low <= slack * std::max(high, -low)) continue;
    fail(ErrorCode::invalid_argument, "the ranks differ in the kernel: a sample of it is ", low,
         " on one and ", high, " on another");
  }
}

void RankSolver::set_points(std::optional<AnyPoints> sources, std::optional<AnyPoints> targets,
                            AnyReals radii, Stream stream) {
  const NvtxRange range("distributed: set_points");
  const FmmOptions& options = settings_->options_;
  std::optional<DeviceScope> scope;
  std::unique_ptr<PointLayout> next;
  Sites given_targets;
  std::exception_ptr failure;
  attempt(failure, [&] {
    scope.emplace(device_);
    synchronize(device_, stream);
    check_exclude_self(options.exclude_self, targets.has_value());
    next = std::make_unique<PointLayout>(
        PointLayout{sources ? std::make_shared<Sites>(read("sources", *sources, radii, stream))
                            : layout().given_sources,
                    sources ? sources->is_float() : layout().sources_came_as_floats,
                    {settings_->kernel_.map, settings_->box_.lattice()}});
    if (!targets) return;
    given_targets = read("targets", *targets, {}, stream);
    next->targets = std::make_unique<PointLayout::End>();
  });
  const KernelShape& shape = KernelAccess::shape(kernel_);
  std::array shared = {call_of(sources ? Collective::set_points : Collective::set_targets),
                       Shared{"having separate targets", targets ? 1.0 : 0.0},
                       Shared{"the bytes of a real", is_float_ ? 4.0 : 8.0},
                       Shared{"tolerance", options.tolerance},
                       Shared{"derivatives", options.derivatives ? 1.0 : 0.0},
                       Shared{"exclude_self", options.exclude_self ? 1.0 : 0.0},
                       Shared{"near_radius", options.near_radius},
                       Shared{"neutralise", options.neutralise ? 1.0 : 0.0},
                       Shared{"order", static_cast<double>(options.order.value_or(0))},
                       Shared{"rank", static_cast<double>(options.rank.value_or(0))},
                       digest(options.period),
                       Shared{"the reals of a source", static_cast<double>(shape.sources)},
                       Shared{"the reals of a target", static_cast<double>(shape.targets)}};
  agree(*ranks_, failure, shared);
  settle_precision(*ranks_, *next, given_targets, targets && targets->is_float());

  const CurveCuts cuts(*ranks_, next->space, *next->given_sources,
                       targets ? &given_targets : nullptr);
  require_one_kernel(next->space);
  together(*ranks_, [&] {
    refuse_short_waves(settings_->kernel_.base, next->space.extent, options.tolerance);
  });
  const auto share_out = [&](const Sites& given, PointLayout::End& end) {
    end.own = cuts.share_out(*ranks_, given, device_, stream);
    together(*ranks_, [&] {
      end.points = {device_, end.own.sites, next->are_floats, next->space.digits, stream};
    });
  };
  share_out(*next->given_sources, next->sources);
  if (targets) share_out(given_targets, *next->targets);
  RankSums sums{sums_.local_tolerance, sums_.demands, sums_.has_double_ghosts};
  complete(*next, sums, Direction::forward, stream);
  sums_ = std::move(sums);
  layout_ = std::move(next);
  awaits_points_ = false;
}

void RankSolver::complete(const PointLayout& points, RankSums& sums, Direction direction,
                          Stream stream) {
  if (sums.remote[static_cast<int>(direction)]) return;
  FmmOptions options = settings_->options_;
  options.tolerance = sums.local_tolerance;
  const KernelShape& shape = KernelAccess::shape(kernel_);
  const bool forward = direction == Direction::forward;
  const PointLayout::End& receivers = points.to(direction);
  std::unique_ptr<ProxyRule> rule;
  together(*ranks_, [&] {
    FmmOptions placed = options;
    placed.near_radius *= settings_->kernel_.stretch();
    rule = std::make_unique<ProxyRule>(settings_->kernel_.base, placed, points.space, sums.demands);
  });
  Ghosts ghosts(*ranks_, {device_, points.space, *rule, points.from(direction).own, receivers.own,
                          forward ? shape.sources : shape.targets, stream});
  std::shared_ptr<Solver> own = sums.own;
  std::unique_ptr<RemoteSum> remote;
  together(*ranks_, [&] {
    const PointLayout::End& targets = points.to(Direction::forward);
    if (!own) {
      own = solvers_.make(*settings_, options,
                          {points.sources.own.sites, points.sources.points.view(),
                           points.targets ? &targets.own.sites : nullptr, targets.points.view()},
                          stream);
    }
    remote = std::make_unique<RemoteSum>(RemoteSum{std::move(ghosts)});
    const Sites& sites = remote->ghosts.sites();
    remote->points = {device_, sites, false, points.space.digits, stream};
    const PointArray theirs = remote->points.view();
    const PointArray ours = receivers.points.view();
    remote->solver = solvers_.make(
        *settings_, options,
        forward ? LocalProblem{sites, theirs, &receivers.own.sites, ours, sums.has_double_ghosts}
                : LocalProblem{receivers.own.sites, ours, &sites, theirs, sums.has_double_ghosts},
        stream);
  });
  sums.own = std::move(own);
  sums.remote[static_cast<int>(direction)] = std::move(remote);
}

void RankSolver::set_period(const Period& period) {
  std::unique_ptr<const Settings> next;
  std::exception_ptr failure;
  attempt(failure, [&] {
    FmmOptions options = settings_->options_;
    options.period = period;
    next = std::make_unique<Settings>(*settings_, options, false, nullptr);
  });
  std::array shared = {call_of(Collective::set_period), digest(period)};
  agree(*ranks_, failure, shared);
  settings_ = std::move(next);
  awaits_points_ = true;
}

void RankSolver::require_neutral(const CallArrays& arrays, std::int64_t points, std::int64_t rhs,
                                 Stream stream) const {
  ChargeSum own{};
  together(*ranks_, [&] {
    if (arrays.sources.charges.first == nullptr) return;
    own = NetChargeCheck(settings_->arrays_device()).total(arrays.sources.charges, points, stream);
  });
  std::array all = {own.net, own.absolute, own.rounded, own.beyond_float};
  ranks_->sum(all);
  together(*ranks_, [&] {
    NetChargeCheck::require_neutral({all[0], all[1], all[2], all[3]}, is_float_, rhs);
  });
}

void RankSolver::refine(const RankCheck::Verdict& verdict, Direction direction, Stream stream) {
  const NvtxRange range("distributed: refine");
  if (verdict.overflows && (!is_float_ || sums_.has_double_ghosts)) {
    fail(ErrorCode::not_finite, "the sums of kernel '", kernel_.traits().name,
         "' over these finite points and charges, or those of a cell's charges, overflow even in "
         "double");
  }
  RankSums finer{sums_.local_tolerance, sums_.demands,
                 sums_.has_double_ghosts || verdict.overflows};
  const bool solvers_miss = verdict.of_solvers > 1;
  const bool proxies_miss = verdict.of_proxies > 1;
  if ((solvers_miss && finer.local_tolerance == least_tolerance) ||
      (proxies_miss && finer.demands.is_last())) {
    const auto [potential, gradient, hessian] = verdict.errors;
    fail(ErrorCode::unreachable_tolerance, "tolerance is ", settings_->options_.tolerance,
         ", but the error over all ranks is ", std::max({potential, gradient, hessian}),
         ", and no finer plan would do");
  }
  if (solvers_miss) {
    finer.local_tolerance = std::max(
        finer.local_tolerance * std::clamp(0.25 / verdict.of_solvers, 1e-3, 0.25), least_tolerance);
  } else {
    finer.own = sums_.own;
  }
  if (proxies_miss) finer.demands = finer.demands.tightened(verdict.of_proxies);
  complete(*layout_, finer, direction, stream);
  sums_ = std::move(finer);
}

void RankSolver::apply(Direction direction, const ArrayCheck& check_arrays, Stream stream,
                       const FmmApplyOptions& options) {
  const NvtxRange range("distributed: apply");
  const FmmOptions& settings = settings_->options_;
  std::optional<DeviceScope> scope;
  CallArrays arrays;
  std::int64_t senders = 0;
  std::int64_t receivers = 0;
  std::exception_ptr failure;
  attempt(failure, [&] {
    scope.emplace(device_);
    if (options.far_field_only)
      fail(ErrorCode::unsupported, "DistributedFmm does not serve far_field_only");
    if (is_capturing(device_, stream))
      fail(ErrorCode::unsupported, "a graph cannot capture a product across ranks");
    arrays = check_arrays(*settings_, layout().sources.own.given_count(),
                          layout().to(Direction::forward).own.given_count());
    senders = layout().from(direction).own.given_count();
    receivers = layout().to(direction).own.given_count();
    synchronize(device_, stream);
  });
  const auto has = [](std::int64_t points, const char* name, const ValueArray& array) {
    return Shared{name, opinion(points != 0, array.first != nullptr ? 1 : 0)};
  };
  std::array shared = {
      call_of(direction == Direction::forward ? Collective::apply : Collective::apply_transposed),
      Shared{"the right-hand sides",
             opinion(senders + receivers != 0, static_cast<double>(arrays.nrhs))},
      has(senders, "having charges", arrays.sources.charges),
      has(senders, "having dipoles", arrays.sources.dipoles),
      has(receivers, "having a potential", arrays.fields.arrays[0]),
      has(receivers, "having a gradient", arrays.fields.arrays[1]),
      has(receivers, "having a Hessian", arrays.fields.arrays[2]),
      Shared{"check", options.check ? 1.0 : 0.0}};
  agree(*ranks_, failure, shared);
  const auto is_set = [&](int i) { return shared[i].value == 1; };
  const BundleForm inputs{arrays.sources.components, {is_set(2), is_set(3)}, is_float_};
  const BundleForm fields{arrays.fields.components, {is_set(4), is_set(5), is_set(6)}, is_float_};
  if (fields.reals() == 0) return;

  complete(*layout_, sums_, direction, stream);
  RankProduct product({*ranks_, device_, *layout_, arrays_, direction, inputs, fields, stream});
  const bool checks = options.check && !settings.order && !settings.rank;
  ErrorEstimate worst{};
  for (std::int64_t rhs = 0; rhs < static_cast<std::int64_t>(shared[1].value); ++rhs) {
    const CallArrays one = arrays.rhs(rhs);
    if (settings_->box_.refuses_net_charge()) require_neutral(one, senders, rhs, stream);
    product.share_inputs(one);
    product.multiply(sums_, options);
    while (checks) {
      const RankCheck::Verdict verdict =
          product.check(sums_, settings_->summation_, settings.tolerance);
      // Without ghosts, the solvers' own checks are of the whole.
      if (verdict.holds() || !sums_.remote[static_cast<int>(direction)]->ghosts.exist()) {
        for (const auto field :
             {&ErrorEstimate::potential, &ErrorEstimate::gradient, &ErrorEstimate::hessian}) {
          if (std::isnan(verdict.errors.*field) || verdict.errors.*field > worst.*field)
            worst.*field = verdict.errors.*field;
        }
        break;
      }
      refine(verdict, direction, stream);
      product.multiply(sums_, options);
    }
    product.return_fields(one);
  }
  if (checks) measured_ = worst;
  traffic_ = product.traffic();
}

}  // namespace farfold::detail
