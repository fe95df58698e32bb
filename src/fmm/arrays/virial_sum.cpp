#include "fmm/arrays/virial_sum.hpp"

#include "core/fail.hpp"
#include "fmm/arrays/scratch.hpp"

namespace farfold::detail {
namespace {

/// Its rows are scaled first, so that the cofactors stay in range.
PointMap inverse(PointMap map) {
  if (!map.is_set) return map;
  auto& a = map.matrix;
  Point lengths{};
  for (int i = 0; i < 3; ++i) {
    lengths[i] = std::hypot(a[i][0], a[i][1], a[i][2]);
    for (double& entry : a[i]) entry /= lengths[i];
  }
  const auto cofactor = [&](int i, int j) {
    return a[(i + 1) % 3][(j + 1) % 3] * a[(i + 2) % 3][(j + 2) % 3] -
           a[(i + 1) % 3][(j + 2) % 3] * a[(i + 2) % 3][(j + 1) % 3];
  };
  const double determinant =
      a[0][0] * cofactor(0, 0) + a[0][1] * cofactor(0, 1) + a[0][2] * cofactor(0, 2);
  PointMap result{.is_set = true};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) result.matrix[j][i] = cofactor(i, j) / determinant / lengths[i];
  }
  return result;
}

}  // namespace

void VirialSum::start(const Device& device, Way way, PointArray points, const PointMap& map,
                      Stream stream) {
  reserve(centre_, device, 1, "the virial");
  reserve(parts_, device, 1 + most_parts * most_rows, "the virial");
  way_ = way;
  map_ = map;
  moments_ = {points, nullptr, {}, {}, -1, centre(), {}, inverse(map)};
  has_moments_ = false;
  products_ = 1;
  rows_ = 0;
  if (way == Way::by_moments && points.size != 0) {
    for_each_row(device, 1, FindCentre{points, centre_.data()}, stream);
  }
}

void VirialSum::add_moments(const CallArrays& arrays, Stream stream) {
  if (std::exchange(has_moments_, true)) return;
  moments_.order = arrays.fields.order;
  moments_.charges = arrays.sources.charges;
  moments_.potential = arrays.fields.arrays[0];
  moments_.gradient = arrays.fields.arrays[1];
  add(moments_.points.size, moments_, stream);
}

void VirialSum::next_product() noexcept {
  has_moments_ = false;
  ++products_;
}

void VirialSum::finish(const ValueArray& virial, Stream stream) {
  for_each_row(parts_.device(), 1,
               FinishVirial{parts_.data() + 1, rows_, 1.0 / products_, map_, moments_.unmap, virial,
                            parts_.data()},
               stream);
}

VirialTerms* VirialSum::take(std::int64_t rows) {
  if (rows_ + rows > most_parts * most_rows) {
    fail(ErrorCode::unsupported, "the virial has more than ", most_parts, " parts");
  }
  return parts_.data() + 1 + std::exchange(rows_, rows_ + static_cast<int>(rows));
}

}  // namespace farfold::detail
