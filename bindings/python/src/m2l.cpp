// M2L and the stages around it.

#include "binding.hpp"
#include "loan.hpp"

namespace farfold::python {
namespace {

using M2LPlan = Plan<M2L>;
using StagesPlan = Plan<Stages>;

void make_m2l(M2LPlan* self, bool single, int device, const Operators& operators,
              const Interactions& lists, int method, bool reduced_precision, bool host_arrays) {
  const WithoutGil released;
  new (self) M2LPlan(single, device, operators, lists,
                     M2LOptions{Method{method}, reduced_precision, host_arrays});
}

template <class Array>
void apply(M2LPlan& self, const Array& in, const Array& out, StreamHandle handle, bool transposed,
           double scale, bool overwrite, bool check) {
  self.run(handle, [&]<class Real>(M2L<Real>& plan, Stream stream) {
    if (transposed) {
      plan.apply_transposed(view<const Real>(in), view<Real>(out), stream,
                            {scale, overwrite, check});
    } else {
      plan.apply(view<const Real>(in), view<Real>(out), stream, {scale, overwrite, check});
    }
  });
}

/// The terms' shapes are those at the sources and at the targets.
nb::object try_apply(M2LPlan& self, Maybe in, Maybe out, double scale, Maybe overwrite, Maybe check,
                     Maybe stream, bool transposed) {
  const bool overwrites = truth(overwrite) || !out;
  const bool checks = truth(check);
  return Loan::run(self.terms, self.turns(), stream, [&](Loan& loan) {
    const Memory read = loan.read(in, transposed ? 1 : 0);
    const Memory written = loan.write(out, transposed ? 0 : 1);
    if (loan.begin())
      apply(self, read, written, loan.stream(), transposed, scale, overwrites, checks);
  });
}

void set_interactions(M2LPlan& self, const Interactions& lists, StreamHandle handle) {
  self.run(handle, [&](auto& plan, Stream stream) { plan.set_interactions(lists, stream); });
}

/// The order of the shapes in the terms of `Stages`.
enum StageSide { at_sources, at_targets, at_multipoles, at_locals };

void make_stages(StagesPlan* self, bool single, int device, const Operators& operators,
                 std::array<double, 3> origin, const Input& cells) {
  const WithoutGil released;
  new (self) StagesPlan(single, device, operators, origin, cell_view(cells));
}

void set_points(StagesPlan& self, const Input& points, const Input& cells, int base,
                StreamHandle handle) {
  self.run(handle, [&](auto& plan, Stream stream) {
    plan.set_points(any_points(points), index_view(cells), IndexBase{base}, stream);
  });
}

template <class In, class Out>
void p2m(StagesPlan& self, const In& inputs, const Out& out, StreamHandle handle) {
  self.run(handle, [&]<class Real>(Stages<Real>& plan, Stream stream) {
    plan.p2m(to_inputs<Real>(inputs), view<Real>(out), stream);
  });
}

nb::object try_p2m(StagesPlan& self, Maybe charges, Maybe dipoles, Maybe out, Maybe stream) {
  return Loan::run(self.terms, self.turns(), stream, [&](Loan& loan) {
    const InputMemory inputs = loan.read_fields(charges, dipoles, at_sources);
    const Memory multipoles = loan.write(out, at_multipoles);
    if (loan.begin()) p2m(self, inputs, multipoles, loan.stream());
  });
}

/// M2M upwards, or L2L.
template <class Array>
void transfer(StagesPlan& self, const Array& expansions, bool upwards, StreamHandle handle) {
  self.run(handle, [&]<class Real>(Stages<Real>& plan, Stream stream) {
    if (upwards) return plan.m2m(view<Real>(expansions), stream);
    plan.l2l(view<Real>(expansions), stream);
  });
}

nb::object try_transfer(StagesPlan& self, Maybe array, Maybe stream, bool upwards) {
  return Loan::run(self.terms, self.turns(), stream, [&](Loan& loan) {
    const Memory expansions = loan.update(array, upwards ? at_multipoles : at_locals);
    if (loan.begin()) transfer(self, expansions, upwards, loan.stream());
  });
}

template <class In, class Out>
void l2p(StagesPlan& self, const In& locals, const Out& outputs, StreamHandle handle) {
  self.run(handle, [&]<class Real>(Stages<Real>& plan, Stream stream) {
    plan.l2p(view<const Real>(locals), to_outputs<Real>(outputs), stream);
  });
}

nb::object try_l2p(StagesPlan& self, Maybe array, Maybe out, Maybe stream, Maybe gradient,
                   Maybe hessian) {
  return Loan::run(self.terms, self.turns(), stream, [&](Loan& loan) {
    const Memory locals = loan.read(array, at_locals);
    const OutputMemory outputs = loan.write_fields(out, gradient, hessian, at_targets);
    if (loan.begin()) l2p(self, locals, outputs, loan.stream());
  });
}

}  // namespace

void bind_m2l(nb::module_& module) {
  nb::class_<M2LPlan>(module, "M2L")
      .def("__init__", &make_m2l)
      .def_rw("terms", &M2LPlan::terms)
      .def("apply", &apply<Input>)
      .def("try_apply", &try_apply)
      .def("set_interactions", &set_interactions)
      .def("levels",
           [](const M2LPlan& self) {
             return self.read([](const auto& plan) { return to_python(plan.levels()); });
           })
      .def("scratch_bytes", [](const M2LPlan& self) {
        return self.read([](const auto& plan) { return plan.scratch_bytes(); });
      });

  nb::class_<StagesPlan>(module, "Stages")
      .def("__init__", &make_stages)
      .def_rw("terms", &StagesPlan::terms)
      .def("set_points", &set_points)
      .def("p2m", &p2m<InputFields, Output>)
      .def("transfer", &transfer<Output>)
      .def("l2p", &l2p<Input, OutputFields>)
      .def("try_p2m", &try_p2m)
      .def("try_transfer", &try_transfer)
      .def("try_l2p", &try_l2p);
}

}  // namespace farfold::python
