#include "fmm/waves/lists.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/interrupt.hpp"
#include "fmm/waves/tables.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the plane waves' lists";

template <class T>
std::vector<T> first_of(const Buffer<T>& array, std::int64_t count, Stream stream) {
  std::vector<T> values(count);
  copy_bytes(array.device(), values.data(), array.data(), count * sizeof(T), stream);
  return values;
}

/// The levels of a tree down to `last_level`, on the host.
class TopOfTree {
 public:
  TopOfTree(const PointTree& tree, int last_level, Stream stream)
      : begin_(tree.families->level_begin),
        branches_(first_of(tree.branches, begin_[last_level + 1], stream)),
        patterns_(8 * branches_.size(), -1) {
    for (int level = 0; level <= last_level; ++level) {
      std::vector<std::int32_t>& boxes = boxes_.emplace_back();
      for (std::int32_t box = 8 * begin_[level]; box < 8 * begin_[level + 1]; ++box) {
        if (points(box).begin == points(box).end) continue;
        patterns_[box] = static_cast<std::int32_t>(boxes.size());
        boxes.push_back(box);
      }
    }
  }

  [[nodiscard]] std::int64_t families() const { return std::ssize(branches_); }
  /// Those with a cell.
  [[nodiscard]] const std::vector<std::int32_t>& boxes(int level) const { return boxes_[level]; }
  /// On its level, or -1.
  [[nodiscard]] std::int32_t pattern(std::int32_t box) const { return patterns_[box]; }
  [[nodiscard]] std::int32_t parent(std::int32_t box) const {
    return branches_[box / 8].parent_box;
  }
  [[nodiscard]] bool is_leaf(std::int32_t box) const {
    return branches_[box / 8].children[box % 8] < 0;
  }
  [[nodiscard]] SourceRun points(std::int32_t box) const {
    return {branches_[box / 8].bounds[box % 8], branches_[box / 8].bounds[box % 8 + 1]};
  }

 private:
  LevelBegin begin_;
  std::vector<Branch> branches_;
  std::vector<std::int32_t> patterns_;
  std::vector<std::vector<std::int32_t>> boxes_;
};

class ListMaker {
 public:
  ListMaker(const Device& device, Stream stream) : device_(device), stream_(stream) {}

  /// `each(add)` calls `add(sum, term)` for all terms. It runs twice.
  template <class Each>
  [[nodiscard]] PatternSums sums(std::size_t count, const Each& each) const {
    std::vector<std::int64_t> starts(count + 1);
    each([&](std::int32_t sum, PatternTerm /*term*/) { ++starts[sum + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<std::int64_t> next = starts;
    std::vector<PatternTerm> terms(starts.back());
    each([&](std::int32_t sum, PatternTerm term) { terms[next[sum]++] = term; });
    return {starts, {device_, starts, what, stream_}, {device_, terms, what, stream_}};
  }

  /// Without translations.
  [[nodiscard]] WaveCells cells(const TopOfTree& tree, int level, bool is_finest) const {
    std::vector<WavePiece> pieces;
    for (const std::int32_t box : tree.boxes(level)) {
      if (!is_finest && !tree.is_leaf(box)) continue;
      const auto [begin, end] = tree.points(box);
      for (std::int32_t left = end - begin; left > 0; left -= most_piece_points) {
        pieces.push_back({end - left, std::min(left, most_piece_points), tree.pattern(box)});
      }
    }
    const std::size_t count = tree.boxes(level).size();
    const std::span children = is_finest ? std::span<const std::int32_t>() : tree.boxes(level + 1);
    WaveCells cells;
    cells.pieces = {device_, pieces, what, stream_};
    cells.of_pieces = sums(count, [&](auto add) {
      for (std::int32_t i = 0; i < std::ssize(pieces); ++i) add(pieces[i].pattern, plain_term(i));
    });
    cells.of_children = sums(count, [&](auto add) {
      for (const std::int32_t box : children) {
        add(tree.pattern(tree.parent(box)), upward_term(tree.pattern(box), box % 8));
      }
    });
    cells.of_parents = sums(children.size(), [&](auto add) {
      for (const std::int32_t box : children) {
        add(tree.pattern(box), downward_term(tree.pattern(tree.parent(box)), box % 8));
      }
    });
    return cells;
  }

 private:
  const Device& device_;
  Stream stream_;
};

/// Calls `visit(target, source, d)` with the patterns of a level's standard pairs, and the offset
/// from the source to the target.
template <class Visit>
void for_each_pair(const TopOfTree& sources, const TopOfTree& targets,
                   std::span<const std::int32_t> neighbours, int level, const Visit& visit) {
  for (const std::int32_t box : targets.boxes(level)) {
    check_interrupt();
    for (int beside = 0; beside < 27; ++beside) {
      const std::int32_t family = neighbours[std::int64_t{box / 8} * 27 + beside];
      for (int octant = 0; family >= 0 && octant < 8; ++octant) {
        const auto step = [&](int place, int bit) {
          return (box >> bit & 1) - (octant >> bit & 1) - 2 * (place % 3 - 1);
        };
        const Offset d{step(beside / 9, 2), step(beside / 3, 1), step(beside, 0)};
        const std::int32_t source = sources.pattern(8 * family + octant);
        if (source >= 0 && offset_index(d) >= 0) visit(targets.pattern(box), source, d);
      }
    }
  }
}

}  // namespace

WaveLists WaveLists::make(const Device& device, const Geometry& geometry,
                          std::span<const WaveLevel> levels, Stream stream) {
  const int last = levels.back().level;
  const TopOfTree sources(*geometry.sources, last, stream);
  const TopOfTree targets(*geometry.targets, last, stream);
  const auto neighbours =
      first_of(geometry.targets->lists->neighbours, 27 * targets.families(), stream);
  const ListMaker maker(device, stream);
  WaveLists lists;
  for (const WaveLevel& each : levels) {
    const int level = each.level;
    const auto make = [&](const TopOfTree& tree, bool receives) {
      WaveCells cells = maker.cells(tree, level, level == last);
      cells.translations = maker.sums(cells.count(), [&](auto add) {
        if (!each.degree) return;
        for_each_pair(sources, targets, neighbours, level,
                      [&](std::int32_t target, std::int32_t source, Offset d) {
                        receives ? add(target, translation_term(source, d))
                                 : add(source, translation_term(target, {-d.x, -d.y, -d.z}));
                      });
      });
      return cells;
    };
    const bool is_shared = geometry.sources == geometry.targets;
    lists.sources.push_back(make(sources, is_shared));
    if (!is_shared) lists.targets.push_back(make(targets, true));
  }
  return lists;
}

}  // namespace farfold::detail
