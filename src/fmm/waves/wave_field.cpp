#include "fmm/waves/wave_field.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/interrupt.hpp"
#include "core/nvtx_range.hpp"
#include "fmm/arrays/scratch.hpp"
#include "fmm/sums/vector_steps.hpp"
#include "fmm/waves/lists.hpp"
#include "fmm/waves/tables.hpp"

namespace farfold::detail {

struct WaveField::Plan {
  struct Level {
    WaveLevel cells;
    std::shared_ptr<const WaveTables> tables;
    /// Where its patterns begin. The outgoing ones of every other level share their place.
    std::int64_t outgoing = 0, incoming = 0;
    /// The patterns that a step takes at a time.
    std::int64_t batch = 0;

    [[nodiscard]] int directions() const { return tables->factors.directions; }
    [[nodiscard]] std::int64_t pattern_size() const {
      return std::int64_t{pattern_planes} * directions();
    }
  };

  std::complex<double> k;
  RootCube root;
  std::array<PointArray, 2> points;  ///< the sources and the targets
  WaveLists lists;
  std::vector<Level> levels;
  /// Where two batches of patterns begin, and where all end.
  std::array<std::int64_t, 2> scratch{};
  std::int64_t size = 0;

  /// Sets the places and the sizes.
  void lay_out(const Device& device) {
    // A CPU's batch stays in its last cache, and a GPU's fills its multiprocessors many times.
    const std::int64_t batch_values = device.is_cuda() ? 1 << 24 : 1 << 20;
    std::array<std::int64_t, 2> outgoing{};
    std::int64_t batch = 0;
    for (std::size_t i = 0; i < levels.size(); ++i) {
      Level& level = levels[i];
      std::int64_t cells = 0;
      std::int64_t most = 1;
      for (const Direction direction : {Direction::forward, Direction::transposed}) {
        const WaveCells& own = lists.from(direction)[i];
        cells = std::max(cells, own.count());
        most = std::max({most, own.count(), own.of_pieces.size(), own.of_children.size()});
      }
      level.batch = std::min(std::max<std::int64_t>(batch_values / level.pattern_size(), 8), most);
      level.incoming = std::exchange(size, size + cells * level.pattern_size());
      outgoing[i % 2] = std::max(outgoing[i % 2], cells * level.pattern_size());
      batch = std::max(batch, level.batch * level.pattern_size());
    }
    for (std::size_t i = 0; i < levels.size(); ++i) {
      levels[i].outgoing = size + (i % 2 == 0 ? 0 : outgoing[0]);
    }
    size += outgoing[0] + outgoing[1] + 2 * batch;
    scratch = {size - 2 * batch, size - batch};
  }
};

namespace {

/// One product: patterns go up the sending tree, across on each level, and down the receiving one.
struct WavePass {
  using Level = WaveField::Plan::Level;

  const Device& device;
  const WaveField::Plan& plan;
  Direction direction;
  double* memory;
  Stream stream;

  void run(const SourceValues& values, const FieldValues& fields) const {
    const int finest = static_cast<int>(plan.levels.size()) - 1;
    for (int i = finest; i >= 0; --i) {
      fill_bytes(device, outgoing(i).first, 0,
                 senders(i).count() * plan.levels[i].pattern_size() * sizeof(double), stream);
      radiate(i, values);
      if (i < finest) merge_children(i);
      translate(i);
    }
    for (int i = 0; i <= finest; ++i) {
      if (i < finest) part_parents(i);
      receive(i, fields);
    }
  }

 private:
  [[nodiscard]] const WaveCells& senders(int i) const { return plan.lists.from(direction)[i]; }
  [[nodiscard]] const WaveCells& receivers(int i) const { return plan.lists.to(direction)[i]; }
  [[nodiscard]] Patterns at(std::int64_t place, int i) const {
    return {memory + place, plan.levels[i].directions()};
  }
  [[nodiscard]] Patterns outgoing(int i) const { return at(plan.levels[i].outgoing, i); }
  [[nodiscard]] Patterns incoming(int i) const { return at(plan.levels[i].incoming, i); }
  /// A batch on the grid of a level.
  [[nodiscard]] Patterns batch(int i) const { return at(plan.scratch[0], i); }

  template <class Step>
  void step(std::int64_t rows, const Step& job) const {
    sweep<double>(device, rows, OnLanes<Step>{job}, stream);
  }

  /// Calls `body(first, count)`.
  template <class Body>
  void in_batches(int i, std::int64_t all, const Body& body) const {
    for (std::int64_t first = 0; first < all; first += plan.levels[i].batch) {
      check_interrupt();
      body(first, std::min(plan.levels[i].batch, all - first));
    }
  }

  void mirror(Patterns from, Patterns to, std::int64_t count, bool add = false) const {
    step(count * to.blocks(), MirrorPatterns{from, to, add});
  }

  /// Overwrites `to` with `count` of the sums, from `first` on.
  void combine(int i, const PatternSums& sums, std::int64_t first, std::int64_t count,
               Patterns from, Patterns to) const {
    step(count * to.blocks(),
         CombinePatterns{from, plan.levels[i].tables->factors, to, count,
                         sums.offsets.data() + first, sums.terms.data(), 0, sums.size(), 0, false});
  }

  /// Adds the batch to the outgoing patterns. It holds `count` of their terms, from `first` on.
  void add_batch(int i, const PatternSums& sums, std::int64_t first, std::int64_t count) const {
    const auto owner = [&](std::int64_t term) {
      return std::ranges::upper_bound(sums.starts, term) - sums.starts.begin() - 1;
    };
    const std::int64_t cell = owner(first);
    const std::int64_t cells = owner(first + count - 1) + 1 - cell;
    step(cells * batch(i).blocks(),
         CombinePatterns{batch(i), plan.levels[i].tables->factors, outgoing(i).from(cell), cells,
                         sums.offsets.data() + cell, sums.terms.data(), first, first + count, first,
                         true});
  }

  /// Takes the classes in the batch from the grid of one level to that of another.
  void resample(const WaveTables::Resampling& matrices, int from, int to,
                std::int64_t count) const {
    const int before = plan.levels[from].cells.nodes;
    const int after = plan.levels[to].cells.nodes;
    const auto planes = [](double* first, std::int64_t size) {
      return PlaneMatrices{first, pattern_planes * size, size};
    };
    const PlaneMatrices between = planes(memory + plan.scratch[1], std::int64_t{before} * after);
    for (const MultiplyPlanes& product :
         {MultiplyPlanes{planes(batch(from).first, batch(from).directions), matrices.phi, between,
                         before, before, after},
          MultiplyPlanes{matrices.theta, between, planes(batch(to).first, batch(to).directions),
                         after, before, after}}) {
      step(count * pattern_planes * product.strips(), product);
    }
  }

  void merge_children(int i) const {
    in_batches(i, senders(i + 1).count(), [&](std::int64_t first, std::int64_t count) {
      mirror(outgoing(i + 1).from(first), batch(i + 1), count);
      resample(plan.levels[i].tables->upward, i + 1, i, count);
      mirror(batch(i), batch(i), count);
      add_batch(i, senders(i).of_children, first, count);
    });
  }

  void translate(int i) const {
    in_batches(i, receivers(i).count(), [&](std::int64_t first, std::int64_t count) {
      combine(i, receivers(i).translations, first, count, outgoing(i), incoming(i).from(first));
    });
  }

  void part_parents(int i) const {
    in_batches(i, receivers(i + 1).count(), [&](std::int64_t first, std::int64_t count) {
      combine(i, receivers(i).of_parents, first, count, incoming(i), batch(i));
      mirror(batch(i), batch(i), count);
      resample(plan.levels[i].tables->downward, i, i + 1, count);
      mirror(batch(i + 1), incoming(i + 1).from(first), count, true);
    });
  }

  [[nodiscard]] WavePoints points(int i, bool sending, std::int64_t first_piece) const {
    const bool forward = direction == Direction::forward;
    const Level& level = plan.levels[i];
    return {{plan.k.real(), plan.k.imag()},
            forward ? 1.0 : -1.0,
            level.tables->directions,
            plan.root,
            level.cells.level,
            level.cells.width / 2,
            plan.points[sending == forward ? 0 : 1],
            (sending ? senders(i) : receivers(i)).pieces.data() + first_piece};
  }

  /// Calls `visit` with whether the wave is damped, and with `choice`, as constants.
  template <int... choices, class Visit>
  void with_constants(int choice, const Visit& visit) const {
    Constants<choices...>::select(choice, [&](auto chosen) {
      plan.k.imag() != 0 ? visit(std::true_type{}, chosen) : visit(std::false_type{}, chosen);
    });
  }

  void radiate(int i, const SourceValues& values) const {
    in_batches(i, senders(i).of_pieces.size(), [&](std::int64_t first, std::int64_t count) {
      with_constants<0, 1>(values.dipoles.first != nullptr ? 1 : 0, [&](auto damped, auto dipoles) {
        step(count * batch(i).blocks(),
             RadiateWaves<damped, dipoles == 1>{points(i, true, first), values, batch(i)});
      });
      add_batch(i, senders(i).of_pieces, first, count);
    });
  }

  void receive(int i, const FieldValues& fields) const {
    const std::int64_t pieces = receivers(i).of_pieces.size();
    if (pieces != 0) mirror(incoming(i), incoming(i), receivers(i).count());
    in_batches(i, pieces, [&](std::int64_t first, std::int64_t count) {
      with_constants<0, 1, 2>(fields.derivatives(), [&](auto damped, auto derivatives) {
        using Receive = ReceiveWaves<damped, derivatives>;
        step(count * Receive::parts, Receive{points(i, false, first), incoming(i), fields});
      });
    });
  }
};

}  // namespace

// In multiply-adds for a direction of the first octant.
double wave_cost(const Geometry& geometry, std::span<const WaveLevel> levels) {
  constexpr double a_pair_of_points = 12;
  constexpr double a_translation = 80;
  constexpr double a_degree_of_the_tables = 1100;
  constexpr double a_point = 110;
  constexpr double a_child_and_node = 15;
  double cost = 0;
  for (const WaveLevel& each : levels) {
    const int level = each.level;
    const auto pairs = static_cast<double>(geometry.targets->lists->levels[level].pairs);
    double work = each.degree ? a_translation * pairs + a_degree_of_the_tables * *each.degree : 0;
    for (const PointTree* tree : {geometry.sources.get(), geometry.targets.get()}) {
      const LevelBegin& begin = tree->families->level_begin;
      const double cells = 4.0 * (begin[level + 1] - begin[level]);
      const double split = level < max_level ? begin[level + 2] - begin[level + 1] : 0;
      const auto points = static_cast<double>(tree->points.size);
      const double in_leaves =
          std::max(cells - split, 0.0) * static_cast<double>(geometry.rules.leaf_size) / 2;
      work += &each == &levels.back() ? a_point * points
                                      : a_point * std::min(points, in_leaves) +
                                            a_child_and_node * 4 * split * each.nodes;
    }
    cost += work * each.nodes * each.nodes;
  }
  return cost / a_pair_of_points;
}

std::shared_ptr<const WaveField::Plan> WaveField::prepare(const Geometry& geometry,
                                                          std::complex<double> k,
                                                          std::span<const WaveLevel> levels,
                                                          Stream stream) {
  if (levels.empty()) return nullptr;
  const NvtxRange range("fmm: prepare plane waves");
  const auto plan = std::make_shared<Plan>();
  plan->k = k;
  plan->root = geometry.rules.root;
  plan->points = {geometry.sources->points, geometry.targets->points};
  plan->lists = WaveLists::make(device_, geometry, levels, stream);
  const std::span<const Plan::Level> known = plan_ ? plan_->levels : std::span<const Plan::Level>();
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const int finer = i + 1 < levels.size() ? levels[i + 1].nodes : 0;
    const auto same = std::ranges::find_if(
        known, [&](const Plan::Level& level) { return level.tables->serve(levels[i], finer); });
    plan->levels.push_back(
        {levels[i], same != known.end()
                        ? same->tables
                        : std::make_shared<WaveTables>(device_, k, levels[i], finer, stream)});
  }
  plan->lay_out(device_);
  reserve(patterns_, device_, plan->size, "the plane waves");
  return plan;
}

void WaveField::add(Direction direction, const SourceValues& values, const FieldValues& fields,
                    Stream stream) {
  const NvtxRange range("fmm: plane waves");
  FieldValues sums = fields;
  sums.add = true;
  WavePass{device_, *plan_, direction, patterns_.data(), stream}.run(values, sums);
}

}  // namespace farfold::detail
