// The public stages. The caller's cells and points are checked and arranged on the host.

#include "farfold/stages.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "fmm/arrays/arguments.hpp"
#include "fmm/far/basis.hpp"
#include "fmm/geometry/placing.hpp"
#include "tree/build_octree.hpp"
#include "tree/inputs.hpp"
#include "tree/lists.hpp"
#include "tree/morton.hpp"

namespace farfold {
namespace detail {
namespace {

/// How far a point may lie outside its cell, in half widths: the caller's tree rounds too.
constexpr double overhang = 0.02;

std::vector<Cell> cells_on_host(CellView view) {
  Workspace workspace(Device::cpu(), {}, 0);
  const CellArray staged = stage(workspace, view, "cells");
  std::vector<Cell> cells(staged.size);
  for (std::int64_t i = 0; i < staged.size; ++i) cells[i] = staged[i];
  return cells;
}

/// [family]: the index of its parent, or -1. Boxes are sorted as `precedes` says.
std::vector<std::int32_t> find_parents(const std::vector<Cell>& cells,
                                       const std::vector<std::int32_t>& placed) {
  std::vector<std::int32_t> sorted = placed;
  std::erase(sorted, -1);
  std::vector<std::int32_t> parents(placed.size() / 8, -1);
  for (std::size_t family = 0; family < parents.size(); ++family) {
    const Cell child = cells[std::ranges::max(std::span(placed).subspan(8 * family, 8))];
    const Cell parent{child.level - 1, child.x / 2, child.y / 2, child.z / 2};
    const auto found = std::ranges::lower_bound(sorted, parent, precedes,
                                                [&](std::int32_t index) { return cells[index]; });
    if (found != sorted.end() && cells[*found] == parent) parents[family] = *found;
  }
  return parents;
}

/// x - (origin + (steps + 1/2) * width), with nothing rounded until the large parts have cancelled.
double from_centre(double x, double origin, std::int64_t steps, double width) {
  const double distance = x - origin;
  const double x_part = distance + origin;
  const double lost = (x - x_part) - (origin + (distance - x_part));
  const std::int64_t last_steps = steps % 1024;  // the rest fits a double
  return std::fma(static_cast<double>(last_steps - steps), width, distance) + lost -
         (static_cast<double>(last_steps) + 0.5) * width;
}

/// The caller's cells in space.
struct Frame {
  std::vector<Cell> cells;
  Point origin;
  double root_width;

  /// A leaf of one point, which must lie in its cell.
  [[nodiscard]] Leaf place(const Point& point, std::int64_t index, std::int32_t cell) const {
    const auto [level, x, y, z] = cells[cell];
    const double half_width = std::ldexp(root_width, -static_cast<int>(level) - 1);
    Leaf leaf{cell, 0, 0, {}, {1 / half_width, 1 / half_width, 1 / half_width}};
    int axis = 0;
    for (const std::int64_t steps : {x, y, z}) {
      leaf.place[axis] = from_centre(point[axis], origin[axis], steps, 2 * half_width) / half_width;
      if (std::abs(leaf.place[axis++]) > 1 + overhang) {
        fail(ErrorCode::invalid_argument, "points[", index, "] = (", point[0], ", ", point[1], ", ",
             point[2], ") lies outside its cell ", describe(cells[cell]));
      }
    }
    return leaf;
  }
};

/// Points sorted by cell, on the device.
struct SortedPoints {
  Buffer<Point> points;
  Buffer<Leaf> leaves;
  Buffer<std::int32_t> leaf_of;
  Buffer<std::int32_t> order;

  [[nodiscard]] LeafPoints view() const {
    return {{points.data(), false, static_cast<std::int64_t>(points.size())},
            leaves.data(),
            static_cast<std::int32_t>(leaves.size()),
            leaf_of.data(),
            order.data()};
  }
};

std::vector<std::int32_t> check_homes(Workspace& workspace, IndexView view, IndexBase base,
                                      std::int64_t points, std::int64_t cells) {
  check_array("cells", view.data(), view.size(), max_cells * 8, view.width());
  if (view.size() != points) {
    fail(ErrorCode::invalid_argument, "cells has ", view.size(), " indices, but there are ", points,
         " points");
  }
  const IndexArray given = stage(workspace, view, "cells");
  const std::int64_t first = base == IndexBase::one ? 1 : 0;
  std::vector<std::int32_t> homes(points);
  for (std::int64_t i = 0; i < points; ++i) {
    if (given[i] < first || given[i] >= first + cells) {
      fail(ErrorCode::invalid_argument, "cells[", i, "] is ", given[i], ", but must be from ",
           first, " to ", first + cells - 1);
    }
    homes[i] = static_cast<std::int32_t>(given[i] - first);
  }
  return homes;
}

SortedPoints sort_by_cell(const Device& device, const Frame& frame, PointArray given,
                          IndexView cells, IndexBase base, Stream stream) {
  synchronize(device, stream);
  Workspace workspace(Device::cpu(), stream, 0);
  const std::vector<std::int32_t> homes =
      check_homes(workspace, cells, base, given.size, std::ssize(frame.cells));
  given = stage(workspace, place_points(workspace, given, {}, "points"), "points");
  if (given.size != 0) on_cpu::bound_points(workspace, given, "points");
  std::vector<std::int32_t> order(given.size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int32_t index) { return homes[index]; });

  std::vector<Point> points;
  std::vector<Leaf> leaves;
  std::vector<std::int32_t> leaf_of;
  for (const std::int32_t index : order) {
    Leaf own = frame.place(given[index], index, homes[index]);
    own.first_point = static_cast<std::int32_t>(points.size());
    if (leaves.empty() || leaves.back().cell != own.cell) leaves.push_back(own);
    ++leaves.back().points;
    points.push_back(given[index]);
    leaf_of.push_back(static_cast<std::int32_t>(leaves.size() - 1));
  }
  constexpr const char* what = "the points";
  return {{device, points, what, stream},
          {device, leaves, what, stream},
          {device, leaf_of, what, stream},
          {device, order, what, stream}};
}

}  // namespace
}  // namespace detail

template <std::floating_point Real>
class Stages<Real>::Plan {
 public:
  Plan(Device device, const Operators& operators, detail::Point origin, CellView cells)
      : device_(std::move(device)), kernel_(operators.kernel()), basis_(operators.order()) {
    if (operators.root_width() == 0) {
      detail::fail(ErrorCode::unsupported,
                   "the operators come from from_matrices, so their nodes are unknown: the other "
                   "stages need operators that are built from a kernel");
    }
    if (!std::ranges::all_of(origin, [](double x) { return std::isfinite(x); })) {
      detail::fail(ErrorCode::not_finite, "origin = (", origin[0], ", ", origin[1], ", ", origin[2],
                   ") is not finite");
    }
    families_ =
        detail::InteractionsAccess::lists(Interactions::from_cells(cells, {.device = device_}))
            .sources;
    frame_ = {detail::cells_on_host(cells), origin, operators.root_width()};
    parents_ = {device_, detail::find_parents(frame_.cells, families_->cells.to_host()),
                "the cells"};
  }

  void set_points(detail::PointArray points, IndexView cells, IndexBase base, Stream stream) {
    points_ = sort_by_cell(device_, frame_, points, cells, base, stream);
  }

  void p2m(Inputs<Real> inputs, ArrayView<Real> multipoles, Stream stream) const {
    const detail::End end = sources();
    detail::ArrayChecker checker(device_);
    detail::SourceValues values = checker.inputs(inputs, end);
    values.order = points_.order.data();
    const detail::ExpansionArray out = expansions("multipoles", multipoles, end);
    checker.output(out);
    const detail::DeviceScope scope(device_);
    for (std::int64_t rhs = 0; rhs < checker.nrhs(); ++rhs) {
      Real* const result = multipoles.data() + rhs * out.step();
      detail::fill_bytes(device_, result, 0, out.length() * sizeof(Real), stream);
      run_stage(device_,
                detail::PointsToMultipoles<Real>{basis_.lagrange, points_.view(),
                                                 values.from_rhs(rhs), strided(result, end)},
                stream);
    }
  }

  void transfer(bool upward, ArrayView<Real> values, Stream stream) const {
    const detail::End end = upward ? sources() : targets();
    const detail::ExpansionArray array = expansions(upward ? "multipoles" : "locals", values, end);
    const std::int64_t nrhs = check_array(device_, array);
    const detail::DeviceScope scope(device_);
    for (std::int64_t rhs = 0; rhs < nrhs; ++rhs) {
      run_transfers(device_, upward ? basis_.up : basis_.down, *families_, parents_.data(), 1,
                    strided(values.data() + rhs * array.step(), end), stream);
    }
  }

  void l2p(ArrayView<const Real> locals, Outputs<Real> outputs, Stream stream) const {
    const detail::End end = targets();
    detail::refuse_virial(outputs.virial.size(), "l2p");
    const detail::ExpansionArray in = expansions("locals", locals, end);
    detail::ArrayChecker checker(device_);
    checker.input(in);
    detail::FieldValues fields = checker.outputs(outputs, end);
    fields.order = points_.order.data();
    const detail::DeviceScope scope(device_);
    for (std::int64_t rhs = 0; rhs < checker.nrhs(); ++rhs) {
      run_stage(device_,
                detail::LocalsToPoints<Real>{basis_.lagrange, points_.view(),
                                             strided(locals.data() + rhs * in.step(), end), nullptr,
                                             fields.from_rhs(rhs)},
                stream);
    }
  }

 private:
  [[nodiscard]] detail::End sources() const {
    return detail::source_end(kernel_, points_.view().points.size);
  }
  [[nodiscard]] detail::End targets() const {
    return detail::target_end(kernel_, points_.view().points.size);
  }

  [[nodiscard]] detail::ExpansionArray expansions(std::string_view name,
                                                  ArrayView<const Real> values,
                                                  const detail::End& end) const {
    return {name, values, families_->cell_count, end.components.count * basis_.nodes()};
  }

  template <class T>
  [[nodiscard]] detail::Strided<T> strided(T* first, const detail::End& end) const {
    return detail::Strided<T>::dense(first, end.components, basis_.nodes());
  }

  Device device_;
  Kernel kernel_;
  detail::StageBasis<Real> basis_;
  std::shared_ptr<const detail::Families> families_;
  detail::Frame frame_{};
  detail::Buffer<std::int32_t> parents_;
  detail::SortedPoints points_;
};

template <std::floating_point Real>
Stages<Real>::Stages(Device device, const Operators& operators, std::array<double, 3> origin,
                     CellView cells) {
  detail::guarded("the stages", [&] {
    plan_ = std::make_unique<Plan>(std::move(device), operators, origin, cells);
  });
}

template <std::floating_point Real>
Stages<Real>::Stages(Stages&&) noexcept = default;

template <std::floating_point Real>
Stages<Real>& Stages<Real>::operator=(Stages&&) noexcept = default;

template <std::floating_point Real>
Stages<Real>::~Stages() = default;

template <std::floating_point Real>
void Stages<Real>::set_points(AnyPoints points, IndexView cells, IndexBase base, Stream stream) {
  detail::guarded("the points", [&] {
    detail::existing(plan_).set_points(detail::check_points("points", points), cells, base, stream);
  });
}

template <std::floating_point Real>
void Stages<Real>::p2m(Inputs<Real> inputs, ArrayView<Real> multipoles, Stream stream) {
  detail::guarded("a message", [&] { detail::existing(plan_).p2m(inputs, multipoles, stream); });
}

template <std::floating_point Real>
void Stages<Real>::m2m(ArrayView<Real> multipoles, Stream stream) {
  detail::guarded("a message", [&] { detail::existing(plan_).transfer(true, multipoles, stream); });
}

template <std::floating_point Real>
void Stages<Real>::l2l(ArrayView<Real> locals, Stream stream) {
  detail::guarded("a message", [&] { detail::existing(plan_).transfer(false, locals, stream); });
}

template <std::floating_point Real>
void Stages<Real>::l2p(ArrayView<const Real> locals, Outputs<Real> outputs, Stream stream) {
  detail::guarded("a message", [&] { detail::existing(plan_).l2p(locals, outputs, stream); });
}

template class Stages<float>;
template class Stages<double>;

}  // namespace farfold
