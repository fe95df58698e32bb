// Every array is as long as it claims to be, or claims a negative length. Orders stay low, for
// speed.

#include <farfold/farfold.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <new>
#include <random>
#include <string>
#include <vector>

#include "choices.hpp"
#include "targets.hpp"

namespace farfold::fuzz {
namespace {

constexpr std::size_t memory_limit = std::size_t{64} << 20;
constexpr std::align_val_t alignment{64};

bool succeeds(farfold_status status) {
  require(status >= FARFOLD_SUCCESS && status <= FARFOLD_NO_DEVICE, farfold_last_error());
  require(status == FARFOLD_SUCCESS || *farfold_last_error() != 0, "a failure has a message");
  return status == FARFOLD_SUCCESS;
}

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

template <class T, class... Parameters, class... Arguments>
Handle<T> make(void (*destroy)(T*), farfold_status (*create)(Parameters...),
               Arguments... arguments) {
  T* made = nullptr;
  const bool succeeded = succeeds(create(arguments..., &made));
  require(succeeded == (made != nullptr), "only a success gives a handle");
  return {made, destroy};
}

farfold_in as_input(const farfold_out& array) {
  return {array.data, array.size, array.stride, array.type};
}

class Session {
 public:
  Session(std::string_view bytes, std::size_t* live_bytes) : choose_(bytes) {
    const farfold_allocator allocator{sizeof(farfold_allocator),
                                      [](std::size_t size, void* data) -> void* {
                                        std::size_t& live = *static_cast<std::size_t*>(data);
                                        if (size > memory_limit - live) return nullptr;
                                        live += size;
                                        return ::operator new(size, alignment);
                                      },
                                      [](void* pointer, std::size_t size, void* data) {
                                        *static_cast<std::size_t*>(data) -= size;
                                        ::operator delete(pointer, alignment);
                                      },
                                      live_bytes};
    device_ = make(farfold_device_destroy, farfold_device_cpu, &allocator);
  }

  bool run() {
    const int entry = choose_.below(5);
    precision_ = choose_.small(choose_.flag() ? FARFOLD_F32 : FARFOLD_F64);
    if (entry == 0) return octree();
    if (!choose_kernel()) return false;
    return entry == 1 ? direct_sum() : entry == 2 ? m2l() : entry == 3 ? stages() : fmm();
  }

 private:
  template <class T>
  T* kept(const std::vector<T>& values) {
    // On the heap and no longer than it must be, so that a sanitizer sees a step beyond it.
    const auto copy = std::make_shared<std::vector<T>>(values);
    kept_.push_back(copy);
    return copy->data();
  }

  template <class Struct>
  const Struct* sized(Struct options) {
    if (choose_.rarely()) options.struct_size = choose_.below(sizeof(Struct));
    return kept<Struct>({options});
  }

  std::int64_t claimed(std::int64_t count) { return std::min(count, choose_.integer(count)); }

  /// `values` as `type`, with room for as many of the widest type if that is none of them.
  void* typed(const std::vector<double>& values, int type) {
    if (type == FARFOLD_F32 || type == FARFOLD_C64) {
      std::vector<float> floats;
      floats.reserve(values.size());
      for (const double x : values) floats.push_back(std::abs(x) > 3e38 ? INFINITY : x);
      return kept(floats);
    }
    return kept(values);
  }

  /// Random values, for `sides_` right-hand sides of `length` elements.
  farfold_out array(std::int64_t length) {
    const int complex_type = precision_ == FARFOLD_F32 ? FARFOLD_C64 : FARFOLD_C128;
    int type = is_complex_ != 0 ? complex_type : precision_;
    if (choose_.rarely()) type = choose_.among({0, 1, 2, 3, 4, 7, 8, 9});
    if (type == FARFOLD_F32_POINTERS || type == FARFOLD_F64_POINTERS) type = 0;
    const int gap = (length == 9 ? 9 : 6) * choose_.below(3);
    const std::int64_t size = sides_ * (length + gap) + (choose_.rarely() ? 1 : 0);
    std::vector<double> values(size * (type == FARFOLD_C64 || type == FARFOLD_C128 ? 2 : 1));
    // Pairs of opposite charges, which periodic boxes take.
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = i % 2 == 0 ? 1 : -1;
    if (!values.empty()) values.back() = choose_.real(values.back());
    void* const data = typed(values, type);
    const bool is_float = type == FARFOLD_F32 || type == FARFOLD_C64;
    watched_.emplace_back(static_cast<const char*>(data), values.size() * (is_float ? 4 : 8));
    return {data, claimed(size), choose_.integer(gap == 0 ? 0 : length + gap), type};
  }

  farfold_in indices(std::vector<std::int64_t> values) {
    for (int i = 0; i < 3 && !values.empty(); ++i) {
      std::int64_t& value = values[random_() % values.size()];
      value = choose_.integer(value);
    }
    const std::int64_t size = claimed(std::ssize(values));
    if (choose_.flag()) return {kept(values), size, choose_.integer(0), FARFOLD_I64};
    return {kept<std::int32_t>({values.begin(), values.end()}), size, 0, FARFOLD_I32};
  }

  /// Runs a call on the arrays made since the last one, which a refusal must leave as they were.
  template <class Call>
  bool on_arrays(Call call) {
    const std::vector<std::string> before(watched_.begin(), watched_.end());
    const farfold_status status = call();
    require(status != FARFOLD_INVALID_ARGUMENT || std::ranges::equal(before, watched_),
            "a refusal leaves the outputs untouched");
    watched_.clear();
    return succeeds(status);
  }

  farfold_points points() {
    const int count = 2 * choose_.below(60);
    const int dimension = choose_.flag() ? 2 : 3;
    const double scale = choose_.real(1);
    const double shift = choose_.real(0);
    const int grid = choose_.among({1 << 20, 8, 2, 1});
    std::vector<double> values(std::size_t{3} * count);
    for (double& x : values) x = shift + scale * static_cast<double>(random_() % grid) / grid;
    for (int i = 0; i < std::min(count, 4); ++i) values[i] = choose_.real(values[i]);
    const int type = choose_.flag() ? FARFOLD_F32 : FARFOLD_F64;
    return {typed(values, type), claimed(count), choose_.small(dimension),
            choose_.rarely() ? choose_.among({0, 3, 9}) : type};
  }

  farfold_cells cells() {
    const int level = choose_.among({2, 3, 0, 1, 21, 22, 62});
    const std::int64_t side = std::min<std::int64_t>(std::int64_t{1} << level, 4);
    const std::int64_t corner = choose_.flag() ? (std::int64_t{1} << level) - side : 0;
    std::vector<farfold_cell> all;
    for (std::int64_t i = 0; i < side * side * side; i += 1 + choose_.below(4)) {
      all.push_back({level, corner + i / side / side, i / side % side, corner + i % side});
    }
    for (int i = choose_.below(3); i > 0; --i) {
      all.push_back(
          {choose_.integer(i), choose_.integer(0), choose_.integer(0), choose_.integer(0)});
    }
    return {kept(all), claimed(std::ssize(all))};
  }

  void choose_period(double* period, double unit) {
    if (choose_.below(4) != 3) return;
    for (int a = 0; a < 3; ++a) period[a] = choose_.real(unit * choose_.among({1.0, 0.0, 0.75}));
  }

  /// Oblique, and with any of its axes open.
  void choose_vectors(double* vectors, double unit) {
    if (choose_.below(4) != 3) return;
    for (int row = 0; row < 3; ++row) {
      const double length = unit * choose_.among({1.0, 1.0, 0.0, -0.75});
      for (int a = 0; a < 3; ++a)
        vectors[3 * row + a] =
            choose_.real(a == row ? length : length * choose_.among({0.0, 0.25, 3.0}));
    }
  }

  /// Radii or scales, which are often left out.
  farfold_in reals(std::int64_t count, double usual) {
    if (choose_.below(4) != 3) return {};
    std::vector<double> values(choose_.rarely() ? 1 : times(count, 1), usual);
    if (!values.empty()) values[random_() % values.size()] = choose_.real(4 * usual);
    const int type = choose_.small(choose_.flag() ? FARFOLD_F32 : FARFOLD_F64);
    return {typed(values, type), claimed(std::ssize(values)), choose_.integer(0), type};
  }

  bool choose_kernel() {
    const auto create = [&](auto function, auto... arguments) {
      kernel_ = make(farfold_kernel_destroy, function, arguments...);
    };
    const double length = choose_.real(0.5);
    const int kind = choose_.below(12);
    if (kind == 0) create(farfold_kernel_laplace);
    if (kind == 1) create(farfold_kernel_yukawa, 8 * length);
    if (kind == 2) create(farfold_kernel_gaussian, length);
    if (kind == 3) create(farfold_kernel_plummer, length);
    if (kind == 4) create(farfold_kernel_helmholtz, length, choose_.real(0));
    if (kind == 5) create(farfold_kernel_stokeslet);
    if (kind == 6) create(farfold_kernel_stresslet);
    if (kind == 7) create(farfold_kernel_biot_savart, length);
    if (kind == 8) create(farfold_kernel_matern, choose_.real(choose_.below(3) + 0.5), length);
    if (kind == 9) create(farfold_kernel_multiquadric, length);
    if (kind == 10) create(farfold_kernel_polyharmonic, choose_.small(1 + choose_.below(3)));
    if (kind == 11) {
      const int parity = choose_.below(2);
      const farfold_kernel_traits traits{sizeof(traits),
                                         "%s%n",
                                         {choose_.integer(parity), parity, choose_.integer(parity)},
                                         choose_.flag(),
                                         choose_.real(-2),
                                         choose_.flag(),
                                         choose_.real(0)};
      const farfold_kernel_function function = [](double x, double y, double z, void* data) {
        return *static_cast<double*>(data) / (x * x + y * y + z * z);
      };
      create(farfold_kernel_from_function, function, kept<double>({length}), nullptr,
             sized(traits));
    }
    if (kernel_ && choose_.below(8) == 7) {
      std::array<double, 9> matrix = {1, 0.5, 0, 0, 1, 0, 0, 0, 2};
      for (double& entry : matrix) entry = choose_.real(entry);
      create(farfold_kernel_with_anisotropy, kernel_.get(), matrix.data());
    }
    if (!kernel_) return false;
    farfold_kernel_source_components(kernel_.get(), &inputs_);
    farfold_kernel_target_components(kernel_.get(), &outputs_);
    farfold_kernel_is_complex(kernel_.get(), &is_complex_);
    const farfold_out values = array(std::int64_t{inputs_} * outputs_);
    on_arrays([&] { return farfold_kernel_values(kernel_.get(), choose_.real(1), 0, 0, values); });
    sides_ = 1 + choose_.below(3);
    return true;
  }

  std::int64_t order() { return choose_.integer(inputs_ > 1 ? 2 : 2 + choose_.below(2)); }

  Handle<farfold_operators> operators() {
    const farfold_operator_options options{sizeof(options), order(), choose_.real(1e-2)};
    if (inputs_ == 1 && is_complex_ == 0 && choose_.below(8) == 7) {
      std::vector<double> table(std::size_t{8} * 216 * 64, 1);
      double& entry = table[random_() % table.size()];
      entry = choose_.real(entry);
      const std::vector<farfold_offset> offsets(choose_.flag() ? 8 * 216 : 0,
                                                {choose_.small(2), choose_.small(0), 0});
      const std::vector<double> factors(choose_.among({63, 4, 0, 64}), choose_.real(1));
      return make(farfold_operators_destroy, farfold_operators_from_matrices,
                  farfold_in_f64(kept(table), claimed(std::ssize(table))), kept(offsets),
                  claimed(std::ssize(offsets)), kept(factors), claimed(std::ssize(factors)),
                  &options);
    }
    return make(farfold_operators_destroy, farfold_operators_create, kernel_.get(), choose_.real(1),
                &options);
  }

  Handle<farfold_interactions> lists(const farfold_cells& sources, const farfold_cells* targets) {
    farfold_interaction_options options = FARFOLD_INTERACTION_OPTIONS_INIT;
    options.device = device_.get();
    choose_period(options.period, 1);
    const int form = choose_.below(3);
    if (form == 0) {
      return make(farfold_interactions_destroy, farfold_interactions_from_cells, sources, targets,
                  sized(options));
    }
    const int base = choose_.below(2);
    const farfold_cells& to = targets != nullptr ? *targets : sources;
    std::vector<std::int64_t> table(216 * std::max<std::int64_t>(to.count, 0), base - 1);
    std::vector<std::int64_t> rows;
    std::vector<std::int64_t> columns;
    for (std::int64_t t = 0; t < to.count; ++t) {
      for (std::int64_t s = 0; s < sources.count; ++s) {
        const farfold_cell& cell = sources.data[s];
        if (cell.level != to.data[t].level || (cell.y ^ to.data[t].y) != 2) continue;
        table[216 * t + s] = s + base;
        rows.push_back(t + base);
        columns.push_back(s + base);
      }
    }
    if (form == 1) {
      return make(farfold_interactions_destroy, farfold_interactions_from_slots, sources, targets,
                  indices(table), choose_.small(base), sized(options));
    }
    const farfold_in row_array = indices(rows);
    return make(farfold_interactions_destroy, farfold_interactions_from_pairs, sources, targets,
                row_array, indices(columns), choose_.small(base), sized(options));
  }

  const farfold_inputs* inputs(std::int64_t count) {
    farfold_inputs made = FARFOLD_INPUTS_INIT;
    const int which = choose_.among({1, 1, 1, 1, 2, 3, 3, 0});
    if ((which & 1) != 0) made.charges = as_input(array(std::max<std::int64_t>(count, 0)));
    if ((which & 2) != 0) made.dipoles = as_input(array(3 * std::max<std::int64_t>(count, 0)));
    return sized(made);
  }

  const farfold_outputs* outputs(std::int64_t count) {
    farfold_outputs made = FARFOLD_OUTPUTS_INIT;
    const int which = choose_.among({1, 1, 3, 2, 4, 5, 7, 0});
    count = std::max<std::int64_t>(count, 0);
    if ((which & 1) != 0) made.potential = array(count);
    if ((which & 2) != 0) made.gradient = choose_.rarely() ? made.potential : array(3 * count);
    if ((which & 4) != 0) made.hessian = array(6 * count);
    if (choose_.below(8) == 7) made.virial = array(9);
    return sized(made);
  }

  static std::int64_t times(std::int64_t count, std::int64_t each) {
    return std::max<std::int64_t>(count, 0) * each;
  }

  bool octree() {
    const farfold_points given = points();
    const std::array<double, 3> origin = {choose_.real(-0.5), -0.5, -0.5};
    const farfold_in widths = farfold_in_f64(kept(std::vector<double>(120, choose_.real(1))),
                                             choose_.rarely() ? 120 : given.count);
    succeeds(farfold_cells_from_centres(given, widths, origin.data(), choose_.real(1),
                                        kept(std::vector<farfold_cell>(times(given.count, 1)))));
    const int order = choose_.small(3);
    succeeds(farfold_chebyshev_nodes(order, kept(std::vector<double>(std::clamp(order, 1, 99)))));

    const farfold_octree_options options{sizeof(options), choose_.integer(2), nullptr};
    const auto tree = make(farfold_octree_destroy, farfold_octree_create, given, sized(options));
    farfold_octree_arrays arrays = FARFOLD_OCTREE_ARRAYS_INIT;
    if (!tree || !succeeds(farfold_octree_get_arrays(tree.get(), &arrays))) return false;
    require(given.count == 0 || arrays.nodes[0].point_count == given.count, "the root holds all");
    require(make(farfold_interactions_destroy, farfold_interactions_from_cells, arrays.cells,
                 nullptr, nullptr) != nullptr,
            "an octree's cells have lists");
    return true;
  }

  bool direct_sum() {
    const farfold_points sources = points();
    const bool separate = choose_.flag();
    const farfold_points targets = separate ? points() : sources;
    const farfold_inputs* const in = inputs(times(sources.count, inputs_));
    const farfold_outputs* const out = outputs(times(targets.count, outputs_));
    farfold_direct_sum_options options = FARFOLD_DIRECT_SUM_OPTIONS_INIT;
    options.exclude_self = choose_.integer(0);
    for (double& length : options.period) length = choose_.real(0);
    options.neutralise = choose_.integer(0);
    choose_vectors(options.period_vectors, 1);
    return on_arrays([&] {
      return farfold_direct_sum(device_.get(), kernel_.get(), sources,
                                separate ? &targets : nullptr, in, out, sized(options));
    });
  }

  bool m2l() {
    const auto set = operators();
    if (!set) return false;
    std::int64_t nodes = 0;
    farfold_operators_nodes(set.get(), &nodes);
    std::vector<double> matrix(nodes * nodes * inputs_ * outputs_ * (is_complex_ != 0 ? 4 : 1));
    succeeds(farfold_operators_matrix(set.get(), choose_.small(2), {choose_.small(2), 0, 0},
                                      matrix.data(), claimed(std::ssize(matrix))));
    Handle<farfold_m2l> plan{nullptr, farfold_m2l_destroy};
    bool applied = false;
    for (int round = choose_.below(2); round >= 0; --round) {
      const farfold_cells sources = cells();
      const bool separate = choose_.flag();
      const farfold_cells targets = separate ? cells() : sources;
      const auto given = lists(sources, separate ? &targets : nullptr);
      if (!given) continue;
      const farfold_m2l_options options{sizeof(options), choose_.integer(choose_.below(6)),
                                        choose_.below(2), choose_.below(2)};
      if (plan) {
        succeeds(farfold_m2l_set_interactions(plan.get(), given.get(), nullptr));
      } else {
        plan = make(farfold_m2l_destroy, farfold_m2l_create, precision_, device_.get(), set.get(),
                    given.get(), sized(options));
      }
      if (!plan) continue;
      farfold_level_report report = FARFOLD_LEVEL_REPORT_INIT;
      succeeds(farfold_m2l_level(plan.get(), choose_.small(0), &report));
      const farfold_out from = array(times(sources.count, nodes * inputs_));
      const farfold_out to =
          choose_.rarely() ? from : array(times(targets.count, nodes * outputs_));
      const farfold_m2l_apply_options how{sizeof(how), choose_.real(1), choose_.below(2), 0};
      applied = on_arrays([&] {
        return choose_.flag()
                   ? farfold_m2l_apply_transposed(plan.get(), as_input(to), from, nullptr, &how)
                   : farfold_m2l_apply(plan.get(), as_input(from), to, nullptr, sized(how));
      });
    }
    return applied;
  }

  bool stages() {
    const auto set = operators();
    if (!set) return false;
    std::vector<farfold_cell> tree;
    const farfold_cells others = cells();
    tree.push_back({0, 0, 0, 0});
    tree.insert(tree.end(), others.data, others.data + times(others.count, 1));
    const std::array<double, 3> origin = {choose_.real(0), 0, 0};
    const auto plan = make(farfold_stages_destroy, farfold_stages_create, precision_, device_.get(),
                           set.get(), origin.data(), farfold_cells{tree.data(), std::ssize(tree)});
    if (!plan) return false;
    const farfold_points given = points();
    const farfold_in homes = indices(std::vector<std::int64_t>(times(given.count, 1)));
    succeeds(farfold_stages_set_points(plan.get(), given, homes, choose_.small(0), nullptr));
    std::int64_t nodes = 0;
    farfold_operators_nodes(set.get(), &nodes);
    const farfold_out multipoles = array(std::ssize(tree) * nodes * inputs_);
    const farfold_inputs* const in = inputs(times(given.count, inputs_));
    on_arrays([&] { return farfold_stages_p2m(plan.get(), in, multipoles, nullptr); });
    succeeds(farfold_stages_m2m(plan.get(), multipoles, nullptr));
    const farfold_out locals = array(std::ssize(tree) * nodes * outputs_);
    succeeds(farfold_stages_l2l(plan.get(), locals, nullptr));
    const farfold_outputs* const out = outputs(times(given.count, outputs_));
    return on_arrays(
        [&] { return farfold_stages_l2p(plan.get(), as_input(locals), out, nullptr); });
  }

  bool fmm() {
    farfold_fmm_options options = FARFOLD_FMM_OPTIONS_INIT;
    options.order = order();
    options.tolerance = options.order == 0 ? 0.3 : choose_.real(0.1);
    options.near_radius = choose_.real(0);
    options.derivatives = options.order == 0 ? 0 : choose_.below(2);
    options.exclude_self = choose_.integer(0);
    options.reduced_precision = choose_.below(2);
    options.host_arrays = choose_.below(2);
    options.rank = choose_.integer(0);
    options.leaf_size = choose_.integer(1 + choose_.below(8));
    options.neutralise = choose_.integer(0);
    choose_period(options.period, choose_.real(1));
    choose_vectors(options.period_vectors, choose_.real(1));
    auto plan = make(farfold_fmm_destroy, farfold_fmm_create, precision_, device_.get(),
                     kernel_.get(), &options);
    if (!plan) return false;
    std::int64_t from = 0;
    std::int64_t to = 0;
    bool applied = false;
    for (int round = choose_.below(3); round >= 0; --round) {
      if (choose_.below(8) == 7) set_period(plan.get());
      if (choose_.below(8) == 7) set_exclusions(plan.get());
      const int change = choose_.below(3);
      const farfold_points sources = points();
      const farfold_points targets = change == 1 ? points() : sources;
      const farfold_points* const separate = change == 1 ? &targets : nullptr;
      const farfold_in radii = reals(sources.count, 0.05);
      const auto set_points = [&] {
        if (change == 2) return farfold_fmm_set_targets(plan.get(), targets, nullptr);
        if (radii.type == 0) return farfold_fmm_set_points(plan.get(), sources, separate, nullptr);
        return farfold_fmm_set_points_softened(plan.get(), sources, separate, radii, nullptr);
      };
      if (succeeds(set_points())) {
        if (change != 2) from = sources.count * inputs_;
        to = targets.count * outputs_;
      }
      if (choose_.rarely()) {
        auto linear = make(farfold_fmm_destroy, farfold_fmm_linear, plan.get(), nullptr);
        if (linear) plan = std::move(linear);
      }
      applied = products(plan.get(), from, to);
    }
    return applied;
  }

  void set_period(farfold_fmm* plan) {
    std::vector<double> period(choose_.flag() ? 9 : 3);
    period.size() == 9 ? choose_vectors(period.data(), 1) : choose_period(period.data(), 1);
    succeeds(
        farfold_fmm_set_period(plan, farfold_in_f64(kept(period), claimed(std::ssize(period)))));
  }

  void set_exclusions(farfold_fmm* plan) {
    const int base = choose_.below(2);
    std::vector<std::int64_t> pairs(std::size_t{2} * choose_.below(8));
    for (std::int64_t& index : pairs) index = base + choose_.below(20);
    const farfold_in listed = indices(pairs);
    const farfold_in scales = reals(listed.size / 2, 0.5);
    succeeds(farfold_fmm_set_exclusions(plan, listed, choose_.small(base), choose_.real(0), scales,
                                        nullptr));
  }

  bool products(farfold_fmm* plan, std::int64_t from, std::int64_t to) {
    const bool transposed = choose_.below(4) == 3;
    const farfold_inputs* const in = inputs(transposed ? to : from);
    const farfold_outputs* const out = outputs(transposed ? from : to);
    const farfold_fmm_apply_options how{sizeof(how), choose_.integer(0), choose_.integer(0)};
    const bool applied = on_arrays([&] {
      return (transposed ? farfold_fmm_apply_transposed : farfold_fmm_apply)(plan, in, out, nullptr,
                                                                             sized(how));
    });
    if (choose_.below(8) == 7) {
      const farfold_in charges = as_input(array(from));
      double* const virial = kept(std::vector<double>(9));
      on_arrays([&] { return farfold_fmm_virial(plan, charges, virial, nullptr, &how); });
    }
    farfold_error_estimate estimate = FARFOLD_ERROR_ESTIMATE_INIT;
    succeeds(farfold_fmm_estimate_error(plan, in, out, choose_.integer(3), nullptr, &estimate));
    farfold_level_report report = FARFOLD_LEVEL_REPORT_INIT;
    succeeds(farfold_fmm_level(plan, choose_.small(0), &report));
    std::int64_t pairs = 0;
    if (succeeds(farfold_fmm_near_pair_count(plan, nullptr, &pairs))) {
      std::vector<std::int64_t> rows(to / outputs_ + 1);
      std::vector<std::int32_t> columns(pairs);
      succeeds(farfold_fmm_near_pairs(plan, farfold_out_i64(rows.data(), claimed(std::ssize(rows))),
                                      farfold_out_i32(columns.data(), claimed(pairs)), nullptr));
    }
    return applied;
  }

  Choices choose_;
  std::minstd_rand random_;
  std::vector<std::shared_ptr<void>> kept_;
  std::vector<std::string_view> watched_;
  Handle<farfold_device> device_{nullptr, farfold_device_destroy};
  Handle<farfold_kernel> kernel_{nullptr, farfold_kernel_destroy};
  int precision_ = 0, sides_ = 1;
  int inputs_ = 1, outputs_ = 1, is_complex_ = 0;
};

}  // namespace

bool c_calls(std::string_view bytes) {
  std::size_t live_bytes = 0;
  const bool taken = Session(bytes, &live_bytes).run();
  require(live_bytes == 0, "the allocator gets back all that it gave");
  return taken;
}

}  // namespace farfold::fuzz
