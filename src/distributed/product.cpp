#include "distributed/product.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <utility>

#include "core/nvtx_range.hpp"
#include "distributed/steps.hpp"
#include "farfold/detail/agreement.hpp"
#include "m2l/check.hpp"
#include "m2l/for_each_row.hpp"

namespace farfold::detail {
namespace {

constexpr const char* tables = "the tables of expansions";

template <class Real>
void point_at(Expansions<const Real> expansions, const Buffer<std::int32_t>& cells,
              Buffer<Real*>& table, Stream stream) {
  const PointAtCells<Real> step{expansions, cells.data(), const_cast<const Real**>(table.data())};
  for_each_row(table.device(), static_cast<std::int64_t>(cells.size()), step, stream);
}

/// Collective. Adds up the norms of all parts on all ranks, without overflow.
ProductNorms over_all(Ranks& ranks, const std::array<ProductNorms, 2>& parts) {
  using Norms = std::array<double, sizeof(ProductNorms) / sizeof(double)>;
  const auto first = std::bit_cast<Norms>(parts[0]);
  const auto second = std::bit_cast<Norms>(parts[1]);
  Norms units{};
  for (std::size_t i = 0; i < units.size(); ++i)
    units[i] = -std::max({first[i], second[i], DBL_MIN});
  ranks.minimum(units);
  Norms sums{};
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] = std::pow(first[i] / units[i], 2) + std::pow(second[i] / units[i], 2);
  }
  ranks.sum(sums);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] = std::min(-units[i] * std::sqrt(sums[i]), DBL_MAX);
  }
  // Ranks may round differently, but must come to one verdict.
  ranks.minimum(sums);
  return std::bit_cast<ProductNorms>(sums);
}

}  // namespace

template <class Real>
std::unique_ptr<DistributedProduct<Real>> DistributedProduct<Real>::make(Ranks& ranks,
                                                                         const Partition& partition,
                                                                         EngineCache<Real>& engines,
                                                                         Sense sense, bool staged,
                                                                         Stream stream) {
  // All ranks build their operators at once, before one is asked for a basis.
  together(ranks, [&] {
    if (!engines.compresses(sense)) return;
    for (int level = 0; level <= max_level; ++level) {
      if (partition.own.lists().levels[level].pairs == 0) continue;
      OperatorsAccess::level(engines.operators(), level, engines.refinement(sense).guard_bits);
    }
  });
  const WireRequest request{engines.operators(), engines.compresses(sense),
                            engines.refinement(sense).guard_bits, sense};
  const WireBases bases = share_wire_bases(ranks, request, partition);
  std::unique_ptr<DistributedProduct> product;
  together(ranks, [&] {
    const DeviceScope scope(engines.device());
    product.reset(new DistributedProduct(ranks, partition, bases, engines, sense, staged, stream));
  });
  together(ranks, [&] {
    product->neighbourhood_ =
        ranks.neighbourhood(product->inbox_.peers(), product->outbox_.peers());
  });
  return product;
}

template <class Real>
DistributedProduct<Real>::DistributedProduct(Ranks& ranks, const Partition& partition,
                                             const WireBases& bases, EngineCache<Real>& engines,
                                             Sense sense, bool staged, Stream stream)
    : ranks_(ranks),
      partition_(partition),
      device_(engines.device()),
      sense_(sense),
      input_size_(engines.reals(sense, Side::source)),
      output_size_(engines.reals(sense, Side::target)),
      transport_{bases, input_size_, staged},
      outbox_(device_, partition.halo.sent, transport_, Side::source, stream),
      inbox_(device_, partition.halo.received, transport_, Side::target, stream),
      ghost_stream_(device_),
      ghosts_(device_, inbox_.cells().size() * input_size_, "the ghosts"),
      traffic_{.neighbours = std::ssize(inbox_.peers()),
               .ghost_cells = std::ssize(inbox_.cells()),
               .boundary_cells = std::ssize(partition.boundary.targets),
               .bytes_sent = outbox_.bytes(),
               .bytes_received = inbox_.bytes(),
               .staged = staged} {
  std::vector<std::int32_t> sources(outbox_.cells().begin(), outbox_.cells().end());
  std::vector<std::int32_t> targets;
  std::size_t scratch_bytes = 0;
  const auto bind = [&](const Part& part) -> BoundPart {
    if (!part.lists) return {};
    Schedule<Real> schedule = make_schedule(*part.lists, engines, sense, stream);
    add_reports(schedule.reports);
    BoundPart bound{std::move(schedule.passes), std::ssize(sources), std::ssize(targets)};
    scratch_bytes = std::max(scratch_bytes, schedule.scratch_bytes);
    sources.insert(sources.end(), part.sources.begin(), part.sources.end());
    targets.insert(targets.end(), part.targets.begin(), part.targets.end());
    return bound;
  };
  interior_ = bind(partition.interior);
  boundary_ = bind(partition.boundary);
  scratch_ = Buffer<std::byte>(device_, scratch_bytes, "the plan's scratch");

  // Ghosts that act on nothing do not travel, and stay null.
  std::vector<Real*> source_table(sources.size() + partition.halo.ghosts.size());
  std::vector<Real*> inbox_table;
  for (const std::int32_t ghost : inbox_.cells()) {
    inbox_table.push_back(ghosts_.data() + inbox_table.size() * input_size_);
    source_table[sources.size() + ghost] = inbox_table.back();
  }
  sources_ = Buffer<std::int32_t>(device_, sources, tables, stream);
  targets_ = Buffer<std::int32_t>(device_, targets, tables, stream);
  source_table_ = Buffer<Real*>(device_, source_table, tables, stream);
  target_table_ = Buffer<Real*>(device_, targets.size(), tables);
  inbox_table_ = Buffer<Real*>(device_, inbox_table, tables, stream);

  if (engines.stages_arrays() && !targets.empty()) {
    host_arrays_.emplace(device_, std::ssize(targets), std::ssize(targets), input_size_,
                         output_size_);
  }
  // An `apply` of the plan that this one replaces may still be running.
  synchronize(device_, stream);
}

/// The part with more pairs on a level speaks for its method.
template <class Real>
void DistributedProduct<Real>::add_reports(std::span<const LevelReport> reports) {
  for (LevelReport report : reports) {
    report.cells = partition_.own.lists().levels[report.level].targets;
    const auto known = std::ranges::lower_bound(reports_, report.level, {}, &LevelReport::level);
    if (known == reports_.end() || known->level != report.level) {
      reports_.insert(known, std::move(report));
      continue;
    }
    if (report.pairs > known->pairs) std::swap(report, *known);
    known->pairs += report.pairs;
  }
}

template <class Real>
std::size_t DistributedProduct<Real>::scratch_bytes() const noexcept {
  return scratch_.bytes() + ghosts_.bytes() + outbox_.bytes() + inbox_.bytes() +
         source_table_.bytes() + target_table_.bytes();
}

template <class Real>
std::exception_ptr DistributedProduct<Real>::run(const RightHandSides<Real>& vectors,
                                                 Stream stream) {
  std::exception_ptr failure;
  std::optional<DeviceScope> scope;
  attempt(failure, [&] { scope.emplace(device_); });
  std::int64_t done = 0;
  const auto work = [&](const Operands<Real>& rhs) {
    ++done;
    run_rhs(rhs, stream, failure);
  };
  if (host_arrays_)
    attempt(failure, [&] { host_arrays_->run(vectors.count, vectors, work, stream); });
  while (done < vectors.count) work(vectors(done));
  return failure;
}

template <class Real>
Verdict DistributedProduct<Real>::trial(EngineCache<Real>& engines,
                                        const RightHandSides<Real>& vectors, Stream stream) {
  std::optional<DeviceScope> scope;
  std::optional<Mailbox<Real>> outbox;
  std::optional<Mailbox<Real>> inbox;
  together(ranks_, [&] {
    scope.emplace(device_);
    Transport whole = transport_;
    whole.nodal = true;
    outbox.emplace(device_, partition_.halo.sent, whole, Side::source, stream);
    inbox.emplace(device_, partition_.halo.received, whole, Side::target, stream);
  });
  TrialLocals<Real> locals(device_, std::ssize(targets_), host_arrays_);
  Verdict verdict;
  for (std::int64_t rhs = 0; rhs < vectors.count; ++rhs) {
    std::exception_ptr failure;
    Operands<Real> operands{};
    attempt(failure, [&] { operands = locals.redirect(vectors(rhs), stream); });
    run_rhs(operands, stream, failure);

    // The exact sums need the ghosts whole, and not only what the modes span.
    attempt(failure, [&] {
      outbox->pack(source_table_.data(), stream);
      synchronize(device_, stream);
    });
    neighbourhood_->start(outbox->messages(), inbox->messages());
    neighbourhood_->wait();
    attempt(failure, [&] { inbox->unpack(inbox_table_.data(), stream); });

    const auto measure_all = [&](int samples) {
      std::array<ProductNorms, 2> norms;
      const auto measure = [&](const Part& part, const BoundPart& bound) {
        if (!part.lists) return ProductNorms{};
        return measure_product(*part.lists, engines, sense_, operands_of(bound, operands), samples,
                               stream);
      };
      attempt(failure, [&] {
        norms = {measure(partition_.interior, interior_), measure(partition_.boundary, boundary_)};
      });
      agree(ranks_, failure);
      return over_all(ranks_, norms);
    };
    verdict.include(judge(engines.goal(), std::cref(measure_all)));
  }
  return verdict;
}

template <class Real>
void DistributedProduct<Real>::run_rhs(const Operands<Real>& operands, Stream stream,
                                       std::exception_ptr& failure) {
  attempt(failure, [&] {
    const Expansions<Real>& locals = operands.locals;
    point_at(operands.multipoles, sources_, source_table_, stream);
    point_at<Real>({locals.first, locals.length, locals.table}, targets_, target_table_, stream);
    outbox_.pack(source_table_.data(), ghost_stream_.fork(stream));
    if (!device_.is_cuda()) return;
    multiply(interior_, operands, stream);
    // That stream also holds the last reads of the inbox.
    synchronize(device_, ghost_stream_.stream());
  });
  {
    const NvtxRange range("distributed: exchange");
    neighbourhood_->start(outbox_.messages(), inbox_.messages());
    if (!device_.is_cuda()) attempt(failure, [&] { multiply(interior_, operands, stream); });
    neighbourhood_->wait();
  }
  attempt(failure, [&] {
    inbox_.unpack(inbox_table_.data(), ghost_stream_.stream());
    ghost_stream_.join(stream);
    multiply(boundary_, operands, stream);
  });
}

template <class Real>
Operands<Real> DistributedProduct<Real>::operands_of(const BoundPart& part,
                                                     const Operands<Real>& operands) {
  return {{nullptr, input_size_, source_table_.data() + part.first_source},
          {nullptr, output_size_, target_table_.data() + part.first_target},
          operands.scale,
          operands.overwrite};
}

template <class Real>
void DistributedProduct<Real>::multiply(const BoundPart& part, const Operands<Real>& operands,
                                        Stream stream) {
  const Operands<Real> chosen = operands_of(part, operands);
  for (const auto& pass : part.passes) {
    if (!device_.is_cuda() && &part == &interior_) neighbourhood_->progress();
    pass->run(chosen, scratch_.data(), stream);
  }
}

template class DistributedProduct<float>;
template class DistributedProduct<double>;

}  // namespace farfold::detail
