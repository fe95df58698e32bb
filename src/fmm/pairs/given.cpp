// Checks and copies the caller's exclusions and radii.

#include <cfloat>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "fmm/pairs/exclusions.hpp"
#include "fmm/pairs/softening.hpp"
#include "physics/evaluate.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {
namespace {

/// Both directions of each are numbered in 32 bits.
constexpr std::int64_t most_exclusions = 1'000'000'000;
/// In shortest periods. Each pair then has about 270 images within it.
constexpr double most_radius = 4;

/// One value for all `count` items, or one for each.
RealArray staged(Workspace& workspace, std::string_view name, AnyReals values, std::int64_t count,
                 std::string_view items) {
  if (values.size() != 1 && values.size() != count) {
    fail(ErrorCode::invalid_argument, name, " has ", values.size(), " values, but there are ",
         count, " ", items);
  }
  const std::int64_t width = values.is_float() ? sizeof(float) : sizeof(double);
  check_array(name, values.data(), values.size(), INT32_MAX, width);
  return {stage(workspace, values.data(), values.size() * width, name), values.is_float()};
}

}  // namespace

void Exclusions::require(std::int64_t points, bool separate_targets) const {
  if (separate_targets) {
    fail(ErrorCode::invalid_argument,
         "the plan has exclusions, which need the sources to be their own targets");
  }
  if (last_point < points) return;
  fail(ErrorCode::invalid_argument, "exclusion ", last_pair + base, " has the index ",
       last_point + base, ", which is out of range for ", points, " points");
}

std::shared_ptr<const Exclusions> take_exclusions(const Device& device, IndexPairs pairs,
                                                  AnyReals scales, Stream stream) {
  check_array("pairs", pairs.data(), pairs.size(), most_exclusions, pairs.width());
  const auto exclusions = std::make_shared<Exclusions>();
  Workspace workspace(device, stream, 0);
  RealArray values = staged(workspace, "scale", scales, pairs.size(), "pairs");
  if (scales.size() == 1) {
    exclusions->scale = std::exchange(values, {}).read(workspace, 0);
    if (!std::isfinite(exclusions->scale)) {
      fail(ErrorCode::not_finite, "scale is ", exclusions->scale, ", but must be finite");
    }
  }
  if (pairs.size() == 0) return nullptr;
  exclusions->base = pairs.base();
  const IndexArray indices{
      stage(workspace, pairs.data(), 2 * pairs.size() * pairs.width(), "pairs"),
      pairs.width() == sizeof(std::int64_t)};
  FARFOLD_FOR_DEVICE(device, read_exclusions)(workspace, indices, pairs.size(), values,
                                              *exclusions);
  return exclusions;
}

std::shared_ptr<const Radii> take_radii(const Device& device, const MappedKernel& kernel,
                                        const Lattice& lattice, AnyReals radii,
                                        std::int64_t sources, Stream stream) {
  if (radii.size() == 0) return nullptr;
  if (KernelAccess::shape(kernel.base).family != Family::laplace || kernel.map.is_set) {
    fail(ErrorCode::unsupported, "softening is for laplace, but the kernel is '",
         kernel.base.traits().name, kernel.map.is_set ? "' with an anisotropy" : "'");
  }
  const auto taken = std::make_shared<Radii>();
  Workspace workspace(device, stream, 0);
  const RealArray given = staged(workspace, "softening", radii, sources, "sources");
  if (sources == 0) return nullptr;
  taken->values = Buffer<double>(device, sources, "the softening");
  FARFOLD_FOR_DEVICE(device, read_radii)(
      workspace, given, radii.size() == 1,
      lattice.is_set() ? most_radius * lattice.shortest() : DBL_MAX, *taken);
  return taken->most == 0 ? nullptr : taken;
}

}  // namespace farfold::detail
