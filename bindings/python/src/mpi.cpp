// The plans across ranks. Their collectives are the methods of a Python object that uses mpi4py, so
// this module links no MPI.

#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <string>
#include <vector>

#include "binding.hpp"
#include "farfold/detail/agreement.hpp"
#include "farfold/detail/distributed_plan.hpp"

namespace farfold::python {
namespace {

using detail::Messages;

/// Memory is an address and a size in bytes.
template <class T>
nb::tuple to_argument(std::span<T> values) {
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(values.data()), values.size_bytes());
}

std::vector<int> to_vector(std::span<const int> values) { return {values.begin(), values.end()}; }

nb::tuple to_argument(const Messages& messages) {
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(messages.data), to_vector(messages.counts),
                        to_vector(messages.starts));
}

int to_argument(int value) { return value; }

/// Calls the methods of a Python object, from code that runs without the GIL.
class Delegate {
 public:
  explicit Delegate(nb::object object) : object_(std::move(object)) {}
  Delegate(const Delegate&) = delete;
  Delegate& operator=(const Delegate&) = delete;
  ~Delegate() { drop(std::move(object_)); }

 protected:
  void call(const char* method, const auto&... arguments) const {
    const WithGil held;
    call_python(object_.attr(method), to_argument(arguments)...);
  }

  nb::object object_;
};

class PythonNeighbourhood final : public detail::Neighbourhood, Delegate {
 public:
  explicit PythonNeighbourhood(nb::object object) : Delegate(std::move(object)) {}

  void start(const Messages& sent, const Messages& received) override {
    call("start", sent, received);
  }
  void progress() override { call("progress"); }
  void wait() override { call("wait"); }
};

class PythonRanks final : public detail::Ranks, Delegate {
 public:
  explicit PythonRanks(const nb::object& object)
      : Delegate(object),
        rank_(nb::cast<int>(object.attr("rank"))),
        size_(nb::cast<int>(object.attr("size"))),
        takes_device_memory_(nb::cast<bool>(object.attr("takes_device_memory"))) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] bool takes_device_memory() const override { return takes_device_memory_; }

  void minimum(std::span<double> values) override { call("minimum", values); }
  void sum(std::span<double> values) override { call("sum", values); }
  void broadcast(std::span<std::byte> bytes, int root) override { call("broadcast", bytes, root); }
  void trade_counts(std::span<const int> sent, std::span<int> received) override {
    call("trade_counts", sent, received);
  }
  void trade(const Messages& sent, const Messages& received) override {
    call("trade", sent, received);
  }
  std::unique_ptr<detail::Neighbourhood> neighbourhood(std::span<const int> sources,
                                                       std::span<const int> destinations) override {
    const WithGil held;
    return std::make_unique<PythonNeighbourhood>(
        call_python(object_.attr("neighbourhood"), to_vector(sources), to_vector(destinations)));
  }

 private:
  int rank_, size_;
  bool takes_device_memory_;
};

template <class Real>
struct Distributed {
  std::unique_ptr<detail::DistributedPlan<Real>> shared;
};

using DistributedPlan = Plan<Distributed>;

void make_plan(DistributedPlan* self, Queue queue, Memory cells, const nb::object& collectives,
               bool single, const Operators& operators, const DistributedM2LOptions& options) {
  const auto ranks = std::make_shared<PythonRanks>(collectives);
  const WithoutGil released;
  const Device device = detail::or_refuse_together(*ranks, [&] { return queue.device(); });
  const auto make = [&]<class Real>(Real) {
    Distributed<Real> plan{detail::make_distributed_plan<Real>(
        ranks, device, operators, cell_view(cells), options, queue.stream())};
    new (self) DistributedPlan(std::move(plan), queue.index);
  };
  single ? make(float{}) : make(double{});
}

void apply(DistributedPlan& self, Queue queue, Memory in, Memory out, bool transposed,
           const M2LApplyOptions& options) {
  self.run(queue, [&]<class Real>(Distributed<Real>& plan, Stream stream) {
    plan.shared->apply(transposed, view<const Real>(in), view<Real>(out), stream, options);
  });
}

void set_cells(DistributedPlan& self, Queue queue, Memory cells) {
  self.run(queue, [&](auto& plan, Stream on) { plan.shared->set_cells(cell_view(cells), on); });
}

/// Not collective, so that `set_points` can make one for its points.
std::unique_ptr<Plan<Fmm>> make_fmm(const nb::object& collectives, Queue queue, bool single,
                                    const Kernel& kernel, const FmmOptions& options) {
  const auto ranks = std::make_shared<PythonRanks>(collectives);
  const WithoutGil released;
  const auto make = [&]<class Real>(Real) {
    return std::make_unique<Plan<Fmm>>(
        detail::make_distributed_fmm<Real>(ranks, queue.device(), kernel, options), queue.index);
  };
  return single ? make(float{}) : make(double{});
}

nb::tuple as_tuple(const Traffic& own) {
  return nb::make_tuple(own.neighbours, own.ghost_cells, own.boundary_cells, own.bytes_sent,
                        own.bytes_received, own.staged);
}

/// Raises what any rank refuses.
void agree(const nb::object& collectives) {
  PythonRanks ranks(collectives);
  const WithoutGil released;
  detail::agree(ranks, nullptr);
}

/// Meets the other ranks in the call that they have begun, and raises what they raise.
void refuse_together(const nb::object& collectives, int code, const std::string& message) {
  PythonRanks ranks(collectives);
  const WithoutGil released;
  detail::agree(ranks, std::make_exception_ptr(Error(ErrorCode{code}, message)));
}

}  // namespace

void bind_mpi(nb::module_& module) {
  module.attr("unit_bytes") = detail::unit_bytes;
  module.def("refuse_together", &refuse_together);
  module.def("agree", &agree);
  module.def("distributed_fmm", &make_fmm);
  module.def("traffic_of", [](const Plan<Fmm>& fmm) {
    return as_tuple(fmm.read([](const auto& plan) { return detail::traffic_of(plan); }));
  });
  nb::class_<DistributedPlan>(module, "DistributedM2L")
      .def("__init__", &make_plan)
      .def("apply", &apply)
      .def("set_cells", &set_cells)
      .def("levels",
           [](const DistributedPlan& self) {
             return self.read([](const auto& plan) { return to_python(plan.shared->levels()); });
           })
      .def("scratch_bytes",
           [](const DistributedPlan& self) {
             return self.read([](const auto& plan) { return plan.shared->scratch_bytes(); });
           })
      .def("traffic", [](const DistributedPlan& self) {
        return as_tuple(self.read([](const auto& plan) { return plan.shared->traffic(); }));
      });
}

}  // namespace farfold::python
