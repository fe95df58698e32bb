// `Method::folded` and `Method::gemm` on the CPU. All threads compress the sources into scratch
// memory. Then each takes a few target families at a time, multiplies, and expands them.

#include <omp.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <type_traits>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"
#include "core/nvtx_range.hpp"
#include "m2l/cpu/folded_products.hpp"
#include "m2l/cpu/listed_products.hpp"
#include "m2l/cpu/packed_basis.hpp"
#include "m2l/engine.hpp"

namespace farfold::detail {
namespace cpu {
namespace {

/// The pairs a family at which `Method::folded` and `Method::gemm` take equally long. It is
/// about 90 on surfaces, and 200 where cells are missing at random.
constexpr std::int64_t break_even_pairs = 135;
/// The rows that `Method::gemm` wastes on a level, in half-empty register tiles.
constexpr std::int64_t wasted_pairs = offset_count * Tiles::product_rows / 2;

template <class Real>
struct PackedOperators {
  PackedOperators(const CompressedRequest& request, const Pruning& pruning)
      : folded(request.folded),
        values(request.set->source.space.size()),
        width(round_up(pruning.rank, line_size<float> * (pruning.bfloats.empty() ? 1 : 2))),
        source_basis(request, Side::source, pruning.rank, width),
        target_basis(request, Side::target, pruning.rank, width),
        matrices(pack_matrices(request, pruning)) {}

  bool folded;
  int values;  ///< of a multipole
  /// Modes a row of a task: whole lines in every format.
  int width;
  PackedBasis<Real> source_basis, target_basis;
  PackedMatrices matrices;
};

/// One format's share of a pass.
template <class T, class Real>
struct Part {
  Part(const Staircases<T>& staircases, const LevelRun& run, bool folded)
      : matrices(staircases),
        sources{{nullptr, run.source_end - run.source_begin + 1, matrices.source_width},
                run.source_begin,
                folded ? 8 : 1} {}

  [[nodiscard]] std::size_t row_bytes() const { return sizeof(T) * sources.planes.width; }

  const Staircases<T>& matrices;
  SourceModes<T, Real> sources;
};

/// The formats that a plan can have, the weakest entries first.
template <class Real>
auto make_parts(const PackedOperators<Real>& operators, const LevelRun& run) {
  const std::tuple parts{Part<BfloatPair, Real>(operators.matrices.bfloats, run, operators.folded),
                         Part<float, Real>(operators.matrices.floats, run, operators.folded)};
  if constexpr (std::is_same_v<Real, double>) {
    return std::tuple_cat(
        parts, std::tuple{Part<double, Real>(operators.matrices.doubles, run, operators.folded)});
  } else {
    return parts;
  }
}

/// Calls `visit` on the parts that have entries.
template <class Parts, class Visit>
void for_each_part(Parts& parts, Visit visit) {
  std::apply([&](auto&... part) { ((part.row_bytes() == 0 ? void() : visit(part)), ...); }, parts);
}

/// Multiplies by a factor that need not fit in `Real`, as long as the products do.
template <class Real>
void scale_family(const FamilyRows<Real>& rows, double factor) {
  const double root = std::sqrt(std::abs(factor));
  const auto first = static_cast<Real>(root);
  const auto second = static_cast<Real>(first == 0 ? 0 : factor / first);
  for (int octant = 0; octant < 8; ++octant) {
    Real* const row = rows[octant];
    for (int a = 0; a < rows.width; ++a) row[a] = row[a] * first * second;
  }
}

template <class Real>
class CompressedPass final : public Pass<Real> {
 public:
  CompressedPass(const PackedOperators<Real>& operators, const LevelRun& run)
      : operators_(operators),
        run_(run),
        lists_(run.lean_arrays()),
        parts_(make_parts(operators, run)) {
    for_each_part(parts_, [&](const auto& part) {
      source_bytes_ += part.sources.bytes();
      row_bytes_ = std::max(row_bytes_, part.row_bytes());
    });
    size_workspaces();
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return source_bytes_ + workers_ * workspace_bytes(task_size_);
  }

  void run(const Operands<Real>& operands, std::byte* scratch, Stream /*stream*/) override {
    for_each_part(parts_, [&](auto& part) { part.sources.place(scratch); });
#pragma omp parallel num_threads(std::min(omp_get_max_threads(), workers_))
    {
      std::byte* const workspace = scratch + omp_get_thread_num() * workspace_bytes(task_size_);
      // One family more, for the row of zeros.
      for_each_task(run_.source_begin, run_.source_end + 1, workspace,
                    [&](const Task<Real>& task) { compress(task, operands.multipoles); });
      for_each_task(run_.target_begin, run_.target_end, workspace, [&](const Task<Real>& task) {
        for_each_part(parts_, [&]<class T>(const Part<T, Real>& part) {
          const NvtxRange range("m2l: products");
          (operators_.folded ? add_folded<T, Real> : add_listed<T, Real>)(part.matrices,
                                                                          part.sources, task);
        });
        expand(task, operands);
      });
    }
    check_interrupt();
  }

 private:
  using RowList = std::array<BasisRow<Real>, 8 * Tiles::most_task>;

  /// A task's modes. An odd number of rows keeps the planes out of each other's cache sets.
  [[nodiscard]] Planes<Real> task_modes(std::byte* workspace, int task_size) const {
    return {reinterpret_cast<Real*>(workspace), task_size | 1, operators_.width};
  }

  [[nodiscard]] std::size_t workspace_bytes(int task_size) const {
    return task_modes(nullptr, task_size).bytes() +
           std::max({operators_.source_basis.change().slots.bytes(),
                     operators_.target_basis.change().slots.bytes(),
                     operators_.folded ? folded_work_bytes(task_size, row_bytes_) : 0});
  }

  /// Provides for every thread and large tasks, unless scratch memory would then outgrow the
  /// expansions of full families. Where the sources alone nearly fill those, it takes a third more.
  void size_workspaces() {
    const std::int32_t families =
        std::max(run_.source_end - run_.source_begin, run_.target_end - run_.target_begin);
    const std::size_t expansions = sizeof(Real) * 8 * operators_.values * families;
    const std::size_t threads = std::max(omp_get_max_threads(), omp_get_num_procs());
    const std::size_t least = workspace_bytes(Tiles::least_task);
    std::size_t room = expansions - std::min(expansions, source_bytes_);
    if (room < threads * least) room = std::max(room, expansions / 3);
    workers_ = static_cast<int>(std::clamp<std::size_t>(room / least, 1, threads));
    task_size_ = std::min(Tiles::most_task, families + 1);
    while (task_size_ > Tiles::least_task && workers_ * workspace_bytes(task_size_) > room) {
      --task_size_;
    }
  }

  /// Shares families among the team, in tasks of equal size whose modes start as zeros, and waits
  /// for all.
  template <class Work>
  void for_each_task(std::int32_t begin, std::int32_t end, std::byte* workspace, Work work) const {
    const int count = round_up(ceil_div(end - begin, task_size_), omp_get_num_threads());
    const int size =
        std::min(round_up(ceil_div(end - begin, count), Tiles::product_rows), task_size_);
    const Planes<Real> modes = task_modes(workspace, size);
#pragma omp for schedule(dynamic)
    for (std::int32_t first = begin; first < end; first += size) {
      if (is_interrupted()) continue;
      std::fill(modes.values, modes.at(8, 0), Real{0});
      work(Task<Real>{lists_, run_.factors.data(), first, std::min(size, end - first), modes,
                      workspace + modes.bytes()});
    }
  }

  /// Lists `make(expansion, its modes)` for the expansions of the task's families before `end`.
  template <class T, class Make>
  static BasisRows<Real> list_cells(const Task<Real>& task, const std::int32_t* cells,
                                    Expansions<T> expansions, std::int32_t end, RowList& rows,
                                    Make make) {
    std::size_t count = 0;
    for (int box = 0; box < 8 * std::min(task.families, end - task.first_family); ++box) {
      if (T* expansion = expansions[cells[8 * std::int64_t{task.first_family} + box]]) {
        rows[count++] = make(expansion, task.modes.at(box & 7, box >> 3));
      }
    }
    return std::span(rows).first(count);
  }

  void compress(const Task<Real>& task, Expansions<const Real> multipoles) const {
    const NvtxRange range("m2l: compress");
    RowList rows;
    const auto make = [](const Real* multipole, Real* modes) {
      return BasisRow<Real>{multipole, modes};
    };
    loops<Real>().change_basis(
        operators_.source_basis.change(),
        list_cells(task, lists_.source_cells, multipoles, run_.source_end, rows, make), false,
        task.work);
    for (int row = 0; row < task.families; ++row) {
      const FamilyRows<Real> family = task.modes.family(row);
      if (operators_.folded) {
        loops<Real>().transform_siblings(family, operators_.source_basis.signs(),
                                         Direction::to_classes);
      }
      for_each_part(parts_,
                    [&](const auto& part) { part.sources.store(family, task.first_family + row); });
    }
  }

  void expand(const Task<Real>& task, const Operands<Real>& operands) const {
    const NvtxRange range("m2l: expand");
    for (int row = 0; row < task.families; ++row) {
      const FamilyRows<Real> family = task.modes.family(row);
      if (operators_.folded) {
        loops<Real>().transform_siblings(family, operators_.target_basis.signs(),
                                         Direction::to_octants);
      }
      scale_family(family, operands.scale * task.factor(row));
    }
    RowList rows;
    const auto make = [](Real* local, const Real* modes) { return BasisRow<Real>{modes, local}; };
    loops<Real>().change_basis(
        operators_.target_basis.change(),
        list_cells(task, lists_.target_cells, operands.locals, run_.target_end, rows, make),
        !operands.overwrite, task.work);
  }

  const PackedOperators<Real>& operators_;
  LevelRun run_;
  InteractionArrays lists_;
  decltype(make_parts(operators_, run_)) parts_;
  std::size_t source_bytes_ = 0;
  /// Of the widest part.
  std::size_t row_bytes_ = 0;
  int workers_ = 1;
  int task_size_ = 1;
};

}  // namespace
}  // namespace cpu

template <class Real>
Engine<Real> make_cpu_compressed_engine(const CompressedRequest& request) {
  const cpu::Pruning pruning = cpu::prune<Real>(request, cpu::has_fast_bfloat());
  const auto operators = std::make_shared<const cpu::PackedOperators<Real>>(request, pruning);
  return {pruning.rank, pruning.full_precision_rank, [operators](const LevelRun& run, Stream) {
            return std::make_unique<cpu::CompressedPass<Real>>(*operators, run);
          }};
}

template Engine<float> make_cpu_compressed_engine(const CompressedRequest&);
template Engine<double> make_cpu_compressed_engine(const CompressedRequest&);

bool cpu_prefers_folding(std::int64_t target_families, std::int64_t pairs) {
  return pairs + cpu::wasted_pairs >= cpu::break_even_pairs * target_families;
}

}  // namespace farfold::detail
