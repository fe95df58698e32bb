#include "operators/rotation.hpp"

#include <algorithm>
#include <optional>

#include "operators/offsets.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// Rotates three digits in `base`, as of a node, a position or a set of axes.
int rotated_digits(int number, int base) {
  return number % (base * base) * base + number / (base * base);
}

int rotated_position(const Space& space, int position) {
  return rotated_digits(position, (space.order + 1) / 2);
}

int rotated_component(const Space& space, int component) {
  const int parts = space.interleaved ? 2 : 1;
  const int count = space.components / parts;
  const int own = component / parts;
  const int image = count == 3   ? (own + 2) % 3
                    : count == 9 ? (own / 3 + 2) % 3 * 3 + (own + 2) % 3
                                 : own;
  return image * parts + component % parts;
}

/// None if it would split a class.
std::optional<Rotation> rotation_of(const Space& space) {
  const MirrorClasses classes(space);
  Rotation rotation{};
  for (int c = 0; c < 8; ++c) {
    const auto class_of_image = [&](int component) {
      return rotated_digits(c ^ space.parity[component], 2) ^
             space.parity[rotated_component(space, component)];
    };
    rotation.classes[c] = class_of_image(0);
    for (int i = classes.first(c); i < classes.first(c + 1); ++i) {
      if (class_of_image(classes.component(i)) != rotation.classes[c]) return std::nullopt;
      const int image = classes.coordinate(rotated_component(space, classes.component(i)),
                                           rotated_position(space, classes.position(i)),
                                           rotated_digits(classes.odd(i), 2));
      rotation.coordinates[c].push_back(image - classes.first(rotation.classes[c]));
    }
  }
  return rotation;
}

/// Compares the whole fields of two sources at each offset: the nearest, and another.
bool is_symmetric(const Assembler& assembler, double slack) {
  const Space& source = assembler.source();
  const Space& target = assembler.target();
  std::vector<Site> sites;
  for (const OffsetClass& entry : offset_classes(true)) {
    const Offset d = entry.offset;
    if (d.x < d.y || d.x < d.z) continue;
    sites.push_back({d, {0, 0, 0}});
    sites.push_back({d, source.digits_at(static_cast<int>(sites.size() * 7919 % source.nodes()))});
  }
  std::vector<Site> images = sites;
  for (auto& [offset, node] : images) {
    offset = rotated(offset);
    std::ranges::rotate(node, node.begin() + 1);
  }
  const int entries = source.components * target.components;
  std::vector<double> peaks(target.positions());
  std::vector<double> gaps(target.positions());
  parallel_for(target.positions(), [&](int position) {
    Matrix own(8 * entries, static_cast<int>(sites.size()));
    Matrix other = own;
    assembler.sample_orbit(position, sites, own[0]);
    assembler.sample_orbit(rotated_position(target, position), images, other[0]);
    peaks[position] = largest_magnitude(own.values());
    for (int row = 0; row < own.rows(); ++row) {
      const int entry =
          assembler.entry(rotated_component(target, row % entries / source.components),
                          rotated_component(source, row % source.components));
      add_scaled(-1, other.row(rotated_digits(row / entries, 2) * entries + entry), own[row]);
    }
    gaps[position] = largest_magnitude(own.values());
  });
  return largest_magnitude(gaps) < slack * largest_magnitude(peaks);
}

}  // namespace

std::vector<Rotation> find_rotations(const Assembler& assembler, double slack) {
  const std::optional<Rotation> sources = rotation_of(assembler.source());
  const std::optional<Rotation> targets = rotation_of(assembler.target());
  if (!sources || !targets || !assembler.is_smooth() || !is_symmetric(assembler, slack)) {
    return {};
  }
  return {*sources, *targets};
}

}  // namespace farfold::detail
