// M2L and the stages around it.

#include "binding.hpp"

namespace farfold::python {
namespace {

using M2LPlan = Plan<M2L>;
using StagesPlan = Plan<Stages>;

void make_m2l(M2LPlan* self, Queue queue, bool single, const Operators& operators,
              const Interactions& lists, const M2LOptions& options) {
  new (self) M2LPlan(single, queue.device(), operators, lists, options);
}

void apply(M2LPlan& self, Queue queue, Memory in, Memory out, bool transposed,
           const M2LApplyOptions& options) {
  self.run(queue, [&]<class Real>(M2L<Real>& plan, Stream stream) {
    if (!transposed) return plan.apply(view<const Real>(in), view<Real>(out), stream, options);
    plan.apply_transposed(view<const Real>(in), view<Real>(out), stream, options);
  });
}

void set_interactions(M2LPlan& self, Queue queue, const Interactions& lists) {
  self.run(queue, [&](auto& plan, Stream stream) { plan.set_interactions(lists, stream); });
}

void make_stages(StagesPlan* self, Queue queue, Memory cells, bool single,
                 const Operators& operators, std::array<double, 3> origin) {
  new (self) StagesPlan(single, queue.device(), operators, origin, cell_view(cells));
}

void set_points(StagesPlan& self, Queue queue, Memory points, Memory cells, int base) {
  self.run(queue, [&](auto& plan, Stream stream) {
    plan.set_points(any_points(points), index_view(cells), IndexBase{base}, stream);
  });
}

void p2m(StagesPlan& self, Queue queue, Memory charges, Memory dipoles, Memory multipoles) {
  self.run(queue, [&]<class Real>(Stages<Real>& plan, Stream stream) {
    plan.p2m(to_inputs<Real>(charges, dipoles), view<Real>(multipoles), stream);
  });
}

/// M2M upwards, or L2L.
void transfer(StagesPlan& self, Queue queue, Memory expansions, bool upwards) {
  self.run(queue, [&]<class Real>(Stages<Real>& plan, Stream stream) {
    if (upwards) return plan.m2m(view<Real>(expansions), stream);
    plan.l2l(view<Real>(expansions), stream);
  });
}

void l2p(StagesPlan& self, Queue queue, Memory locals, Memory potential, Memory gradient,
         Memory hessian) {
  self.run(queue, [&]<class Real>(Stages<Real>& plan, Stream stream) {
    plan.l2p(view<const Real>(locals), to_outputs<Real>(potential, gradient, hessian), stream);
  });
}

}  // namespace

void bind_m2l(nb::module_& module) {
  nb::class_<M2LPlan>(module, "M2L")
      .def("__init__", &make_m2l, without_gil)
      .def("apply", &apply)
      .def("set_interactions", &set_interactions)
      .def("levels",
           [](const M2LPlan& self) {
             return self.read([](const auto& plan) { return to_python(plan.levels()); });
           })
      .def("scratch_bytes", [](const M2LPlan& self) {
        return self.read([](const auto& plan) { return plan.scratch_bytes(); });
      });

  nb::class_<StagesPlan>(module, "Stages")
      .def("__init__", &make_stages, without_gil)
      .def("set_points", &set_points)
      .def("p2m", &p2m)
      .def("transfer", &transfer)
      .def("l2p", &l2p);
}

}  // namespace farfold::python
