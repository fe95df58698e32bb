#include "formula/interpreter.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include "farfold/p2p/cpu.hpp"

namespace farfold::detail {
namespace {

using Kind = Program::Kind;
using Step = Program::Step;

constexpr int cache_bytes = 28 * 1024;
/// Between these squares, a double holds every power of the distance up to the sixth.
constexpr double least_square = 1e-100;
constexpr double most_square = 1e100;

/// A program's slots, as columns of equal length. A constant has only a step's two vectors.
template <class Real, int bytes>
class Machine {
 public:
  using N = Number<Real, bytes>;
  /// Steps take vectors two at a time.
  static constexpr int width = 2 * N::lanes;

  /// The first `parts` columns are for the sources' points, and their inputs follow. `idle` of
  /// them are seldom read.
  Machine(const Program& program, int parts, int idle = 0)
      : program_(program),
        constants_(static_cast<int>(program.constants.size())),
        slots_(constants_ + program.first_register() + program.registers) {
    const int masks = program.core_test.empty() ? 1 : 2;
    const int columns = parts + program.first_register() + masks + program.registers;
    // An odd length keeps the columns out of each other's cache sets.
    const int steps = std::clamp(cache_bytes / (2 * bytes) / (columns - idle), 5, 31) | 1;
    capacity = width * steps;
    storage_ = std::make_unique_for_overwrite<Vectors[]>(columns * steps + constants_);
    memory = storage_[0].values;
    Real* next = memory + parts * capacity;
    const auto place = [&](int first, int end, int length) {
      for (int slot = first; slot < end; ++slot, next += length) {
        slots_[constants_ + slot] = {next, length == capacity ? width : 0};
      }
    };
    place(Program::first_input, program.first_register(), capacity);
    place(0, Program::first_input, capacity);
    place(program.first_register(), program.first_register() + program.registers, capacity);
    apart = next;
    in_core = next + capacity;
    next += masks * capacity;
    place(-constants_, 0, width);
    for (int i = 0; i < constants_; ++i) {
      std::fill_n(column(~i), width, static_cast<Real>(program.constants[i]));
    }
  }

  [[nodiscard]] Real* column(int slot) { return slots_[constants_ + slot].start; }

  static void store(Real* to, const N& value) { std::memcpy(to, &value.raw, bytes); }

  /// Sets r and r^2, and returns how many of the leading pairs are at distance zero.
  template <class Mode>
  int separate(const SourceColumns<Mode>& columns, int index) {
    const auto target = columns.template target<N>(index);
    const int guarded = (columns.guarded + width - 1) / width * width;
    const int watched = (columns.watched() + width - 1) / width * width;
    Real* const first = column(0);
    Real* const shares = apart;
    const int stride = capacity;
    const bool directed = program_.directed;
    N count = 0;
    for (int place = 0; place < columns.size; place += N::lanes) {
      N r[3];
      columns.subtract(target, place, r);
      N square = square_of(r);
      N share = 1;
      if ((columns.rounds || place < watched) && any_below(square, target.close)) [[unlikely]] {
        const N gap = columns.measure(target, place, r);
        square = square_of(r);
        share = target.shares(gap, square);
        if (place < guarded) count += 1 - where_positive(gap, N(1));
      }
      if (place < watched) store(shares + place, share);
      store(first + 3 * stride + place, square);
      if (directed) unrolled<3>([&](int axis) { store(first + axis * stride + place, r[axis]); });
    }
    return static_cast<int>(count.sum());
  }

  /// After the program's `core_test`, moves the pairs that pass it from `apart` to `in_core`, and
  /// counts them.
  int split(int guarded, int size) {
    const Real* const passed = column(program_.in_core);
    guarded = (guarded + width - 1) / width * width;
    N count = 0;
    for (int place = 0; place < size; place += N::lanes) {
      const N share = place < guarded ? N::load(apart + place) : N(1);
      const N inside = where_positive(share, N::load(passed + place));
      store(in_core + place, inside * share);
      store(apart + place, where_positive(1 - inside, share));
      count += inside;
    }
    return static_cast<int>(count.sum());
  }

  /// Runs the program on the first `size` places, of which the first `guarded` are marked in
  /// `apart`. A step that adds a term goes to `output(step, mask, pairs in the core)`.
  template <class Output>
  void run_all(int guarded, int size, const Output& output) {
    int inside = 0;
    // One call of `run` for all three lists, since each call is compiled in place.
    for (const auto* steps : {&program_.core_test, &program_.core_steps, &program_.steps}) {
      const bool is_core = steps == &program_.core_steps;
      if (steps->empty() || (is_core ? inside == 0 : inside == size)) continue;
      run(*steps, size, [&](const Step& step) { output(step, is_core ? in_core : apart, inside); });
      if (steps == &program_.core_test) inside = split(guarded, size);
    }
  }

  template <class Output>
  void run(const std::vector<Step>& steps, int size, const Output& output) {
    for (const Step& step : steps) {
      // clang-format off
      switch (step.kind) {
        case Kind::apply: apply(step, size); break;
        case Kind::quick_sqrt: map(step, size, [](X a, X, X) { return quick_sqrt(a); }); break;
        case Kind::multiply_add: map(step, size, [](X a, X b, X c) { return c + a * b; }); break;
        case Kind::multiply_subtract: map(step, size, [](X a, X b, X c) { return c - a * b; }); break;
        default: output(step);
      }
      // clang-format on
    }
  }

  /// Calls `body(place, half, a, b, c)` for each vector from `first` up to `end`.
  template <class Body>
  void for_each(const Step& step, int first, int end, const Body& body) {
    const Slot a = slots_[constants_ + step.a];
    const Slot b = slots_[constants_ + step.b];
    const Slot c = slots_[constants_ + step.c];
    const auto start = [&](Slot slot) { return slot.start + (slot.step == 0 ? 0 : first); };
    const Real* x = start(a);
    const Real* y = start(b);
    const Real* z = start(c);
    for (int place = first; place < end; place += width, x += a.step, y += b.step, z += c.step) {
      unrolled<2>([&](int half) {
        const int offset = half * N::lanes;
        body(place + offset, half, N::load(x + offset), N::load(y + offset), N::load(z + offset));
      });
    }
  }

  /// The sum of a step's products. The first `guarded` have their factors in `mask`.
  Real dot(const Step& step, const Real* mask, int guarded, int size) {
    N sums[4] = {0, 0, 0, 0};
    guarded = (guarded + width - 1) / width * width;
    for_each(step, 0, guarded, [&](int place, int half, X a, X b, X) {
      const N share = N::load(mask + place);
      sums[half] += where_positive(share, share * a * b);
    });
    // Four sums take turns, so that none waits for its last term.
    for_each(step, guarded, size, [&](int, int half, X a, X b, X) {
      const N sum = sums[2 + half] + a * b;
      sums[2 + half] = sums[half];
      sums[half] = sum;
    });
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum();
  }

  Real* memory;
  int capacity;
  /// Columns with the factors of the pairs that take the `steps`, and the `core_steps`.
  Real *apart, *in_core;

 private:
  using X = const N&;

  struct Slot {
    Real* start;
    int step;
  };
  struct alignas(bytes) Vectors {
    Real values[width];
  };

  template <class Function>
  void map(const Step& step, int size, const Function& function) {
    Real* const result = column(step.result);
    for_each(step, 0, size,
             [&](int place, int, X a, X b, X c) { store(result + place, function(a, b, c)); });
  }

  void apply(const Step& step, int size) {
    const auto with = [&](const auto& function) { map(step, size, function); };
    // clang-format off
    switch (step.op) {
      case Op::add: return with([](X a, X b, X) { return a + b; });
      case Op::subtract: return with([](X a, X b, X) { return a - b; });
      case Op::multiply: return with([](X a, X b, X) { return a * b; });
      case Op::divide: return with([](X a, X b, X) { return a / b; });
      case Op::min: return with([](X a, X b, X) { return min(a, b); });
      case Op::max: return with([](X a, X b, X) { return max(a, b); });
      case Op::where_positive: return with([](X a, X b, X) { return where_positive(a, b); });
      case Op::negate: return with([](X a, X, X) { return -a; });
      case Op::sqrt: return with([](X a, X, X) { return sqrt(a); });
      case Op::rsqrt: return with([](X a, X, X) { return rsqrt(a); });
      case Op::abs: return with([](X a, X, X) { return abs(a); });
      case Op::exp: return with([](X a, X, X) { return exp(a); });
      case Op::log: return with([](X a, X, X) { return log(a); });
      case Op::sin: return with([](X a, X, X) { return sin(a); });
      case Op::cos: return with([](X a, X, X) { return cos(a); });
      default: break;
    }
    // clang-format on
    // The rest have no vector form. Their operand is no constant, or it would have been folded.
    const Real* const operand = column(step.a);
    Real* const result = column(step.result);
    for (int i = 0; i < size; ++i)
      result[i] = static_cast<Real>(detail::apply<double>(step.op, operand[i], 0));
  }

  const Program& program_;
  int constants_;
  std::vector<Slot> slots_;
  std::unique_ptr<Vectors[]> storage_;
};

template <class Mode, int bytes>
void sum_group(const Program& program, const DirectJob& job, const TargetGroup& group,
               Limits limits) {
  using Real = typename Mode::Real;
  constexpr int parts = SourceColumns<Mode>::point_columns;
  Machine<Real, bytes> machine(program, parts, parts - 3);
  Real* const fields = cleared_fields<Real>(job, group, program.outputs);
  SourceColumns<Mode> columns(job, group, machine.memory,
                              {program.inputs, machine.capacity, machine.capacity});
  while (columns.template refill<bytes>(machine.width)) {
    for (int index = 0; index < group.targets; ++index) {
      Real* const field = fields + index * program.outputs;
      const int coincident = machine.separate(SourceColumns<Mode>(columns), index);
      const auto add = [&](const Step& step, const Real* mask, int inside) {
        const bool all = inside != 0 || columns.has_cores();
        const int guarded = all ? columns.size : coincident != 0 ? columns.guarded : 0;
        const Real sum = machine.dot(step, mask, guarded, columns.size);
        field[step.result] += step.kind == Kind::add_output ? sum : -sum;
      };
      machine.run_all(columns.watched(), columns.size, add);
      if (coincident != 0 && !limits.empty()) columns.add_limits(limits, index, coincident, field);
    }
  }
}

/// One point, with the standard library's functions. Returns whether all values are finite.
template <class Real>
bool values_at(const Program& program, const double (&r)[3], std::size_t stride, double* values) {
  const int constants = static_cast<int>(program.constants.size());
  thread_local std::vector<Real> memory;
  memory.assign(constants + program.first_register() + program.registers + program.outputs, 0);
  Real* const slots = std::ranges::reverse_copy(program.constants, memory.data()).out;
  Real* const sums = slots + program.first_register() + program.registers;
  for (int axis = 0; axis < 3; ++axis) {
    slots[axis] = r[axis];
    slots[variable::square] += slots[axis] * slots[axis];
  }
  const auto run = [&](const std::vector<Step>& steps) {
    for (const auto& [kind, op, result, a, b, c] : steps) {
      const bool subtracts = kind == Kind::multiply_subtract || kind == Kind::subtract_output;
      const Real product = (subtracts ? -slots[a] : slots[a]) * slots[b];
      if (kind >= Kind::add_output) {
        sums[result] += product;
      } else {
        slots[result] =
            kind <= Kind::quick_sqrt ? apply(op, slots[a], slots[b]) : slots[c] + product;
      }
    }
  };
  run(program.core_test);
  const bool in_core = !program.core_test.empty() && slots[variable::square] != 0;
  run(in_core && slots[program.in_core] != 0 ? program.core_steps : program.steps);
  for (int i = 0; i < program.outputs; ++i) values[i * stride] = static_cast<double>(sums[i]);
  return std::all_of(sums, sums + program.outputs, [](Real sum) { return std::isfinite(sum); });
}

/// A long double holds what overflows in a double.
[[gnu::noinline]] void values_with_care(const Program& program, const double (&r)[3],
                                        std::size_t stride, double* values) {
  const double square = r[0] * r[0] + r[1] * r[1] + r[2] * r[2];
  const bool in_range = square > least_square && square < most_square;
  if (!in_range || !values_at<double>(program, r, stride, values)) {
    values_at<long double>(program, r, stride, values);
  }
}

template <int bytes>
void find_values(const Program& program, const double* const (&r)[3], std::size_t count,
                 double* values) {
  using N = Number<double, bytes>;
  // The leading columns take the outputs, and then what is not 0 where a point needs care.
  Machine<double, bytes> machine(program, program.outputs + 1);
  const int capacity = machine.capacity;
  double* const doubts = machine.memory + program.outputs * capacity;
  for (std::size_t first = 0; first < count; first += capacity) {
    const int size = static_cast<int>(std::min<std::size_t>(capacity, count - first));
    const int padded = (size + machine.width - 1) / machine.width * machine.width;
    for (int axis = 0; axis < 3; ++axis) {
      std::fill(std::copy_n(r[axis] + first, size, machine.column(axis)),
                machine.column(axis) + padded, r[axis][first]);
    }
    for (int place = 0; place < padded; place += N::lanes) {
      const auto at = [&](int axis) { return N::load(machine.column(axis) + place); };
      const N square = at(0) * at(0) + at(1) * at(1) + at(2) * at(2);
      machine.store(machine.column(variable::square) + place, square);
      machine.store(doubts + place, max(max(least_square - square, square - most_square), 0));
      machine.store(machine.apart + place, 1);
      for (int i = 0; i < program.outputs; ++i)
        machine.store(machine.memory + i * capacity + place, 0);
    }
    machine.run_all(0, padded, [&](const Step& step, const double* mask, int) {
      const N sign = step.kind == Kind::add_output ? 1 : -1;
      double* const sums = machine.memory + step.result * capacity;
      machine.for_each(step, 0, padded, [&](int place, int, const N& a, const N& b, const N&) {
        const N term = where_positive(N::load(mask + place), sign * a * b);
        machine.store(sums + place, N::load(sums + place) + term);
      });
    });
    for (int output = 0; output < program.outputs; ++output) {
      const double* const sums = machine.memory + output * capacity;
      std::copy_n(sums, size, values + output * count + first);
      for (int place = 0; place < padded; place += N::lanes) {
        machine.store(doubts + place, N::load(doubts + place) + 0 * N::load(sums + place));
      }
    }
    N doubt = 0;
    for (int place = 0; place < padded; place += N::lanes) doubt += N::load(doubts + place);
    for (std::size_t i = first; i < first + size && doubt.sum() != 0; ++i) {
      if (doubts[i - first] == 0) continue;
      values_with_care(program, {r[0][i], r[1][i], r[2][i]}, count, values + i);
    }
  }
}

}  // namespace

void interpret_group(const Program& program, const DirectJob& job, const TargetGroup& group,
                     Limits limits, int vector_bytes) {
  with_mode(job, [&]<class Mode>(Mode) {
    with_vectors(vector_bytes, [&](auto bytes) {
      sum_group<Mode, decltype(bytes)::value>(program, job, group, limits);
    });
  });
}

void interpret_values(const Program& program, const double* x, const double* y, const double* z,
                      std::size_t count, double* values) {
  if (count == 1) return values_with_care(program, {*x, *y, *z}, 1, values);
  with_vectors(widest_vectors(), [&](auto bytes) {
    find_values<decltype(bytes)::value>(program, {x, y, z}, count, values);
  });
}

}  // namespace farfold::detail
