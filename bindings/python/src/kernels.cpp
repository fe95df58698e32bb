// Kernels: built in, traced into formulas, or calling Python.

#include <nanobind/stl/complex.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "binding.hpp"
#include "farfold/formula.hpp"

namespace farfold::python {
namespace {

/// Borrows a Python function, which the package keeps alive beside every copy of the kernel. So
/// copies come and go without the GIL, and the collector sees cycles through the function.
struct Callback {
  nb::handle function;
  std::string name;

  double operator()(double x, double y, double z) const {
    const WithGil held;
    try {
      const nb::object result = call_python(function, x, y, z);
      // NumPy's complex scalars would convert, without their imaginary part.
      if (!PyFloat_Check(result.ptr()) &&
          nb::bool_(call_python(nb::module_::import_("numpy").attr("iscomplexobj"), result))) {
        throw Error(ErrorCode::invalid_argument, "kernel '" + name + "' returned a complex number");
      }
      const double value = PyFloat_AsDouble(result.ptr());
      if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
      return value;
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
      throw Error(ErrorCode::invalid_argument,
                  "kernel '" + name + "' raised " + nb::repr(error.value()).c_str());
    }
  }
};

Kernel from_function(nb::handle function, const std::string& name,
                     std::optional<double> homogeneity, std::array<int, 3> parity,
                     std::optional<double> at_zero) {
  KernelTraits traits{.name = name, .homogeneity = homogeneity, .at_zero = at_zero};
  std::ranges::transform(parity, traits.parity.begin(), [](int p) { return Parity{p}; });
  return Kernel(Callback{function, name}, std::move(traits));
}

Kernel trace(nb::handle function, bool radial, const std::string& name,
             std::optional<double> at_zero) {
  const KernelTraits traits{.name = name, .at_zero = at_zero};
  // Python gets copies, which it may keep.
  const auto call = [&](auto... arguments) {
    return nb::cast<std::vector<std::vector<Formula>>>(
        call_python(function, nb::cast(arguments, nb::rv_policy::copy)...));
  };
  return radial ? trace_radial_kernel(call, traits) : trace_kernel(call, traits);
}

void bind_formula(nb::module_& module) {
  using F = const Formula&;
  const std::pair<const char*, Formula (*)(F)> unary[] = {
      {"negate", [](F x) { return -x; }},      {"sqrt", [](F x) { return sqrt(x); }},
      {"abs", [](F x) { return abs(x); }},     {"exp", [](F x) { return exp(x); }},
      {"expm1", [](F x) { return expm1(x); }}, {"log", [](F x) { return log(x); }},
      {"log1p", [](F x) { return log1p(x); }}, {"sin", [](F x) { return sin(x); }},
      {"cos", [](F x) { return cos(x); }},     {"tanh", [](F x) { return tanh(x); }},
      {"atan", [](F x) { return atan(x); }},   {"erf", [](F x) { return erf(x); }},
      {"erfc", [](F x) { return erfc(x); }},   {"conj", [](F x) { return conj(x); }},
      {"real", [](F x) { return x.real(); }},  {"imag", [](F x) { return x.imag(); }},
  };
  const std::pair<const char*, Formula (*)(F, F)> binary[] = {
      {"add", [](F a, F b) { return a + b; }},
      {"subtract", [](F a, F b) { return a - b; }},
      {"multiply", [](F a, F b) { return a * b; }},
      {"divide", [](F a, F b) { return a / b; }},
      {"power", [](F a, F b) { return pow(a, b); }},
      {"min", [](F a, F b) { return min(a, b); }},
      {"max", [](F a, F b) { return max(a, b); }},
      {"where_positive", [](F a, F b) { return where_positive(a, b); }},
  };
  nb::class_<Formula> formula(module, "Formula");
  formula.def(nb::init<double>())
      .def(nb::init<std::complex<double>>())
      .def_static("parameter", nb::overload_cast<double>(&Formula::parameter))
      .def_static("parameter", nb::overload_cast<std::complex<double>>(&Formula::parameter))
      .def_ro_static("max_depth", &Formula::max_depth);
  for (const auto& [name, function] : unary) formula.def(name, function);
  for (const auto& [name, function] : binary) formula.def(name, function);
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_formula(module);
  nb::class_<Kernel>(module, "Kernel")
      .def_static("laplace", &Kernel::laplace)
      .def_static("yukawa", &Kernel::yukawa)
      .def_static("gaussian", &Kernel::gaussian)
      .def_static("plummer", &Kernel::plummer)
      .def_static("helmholtz", &Kernel::helmholtz)
      .def_static("stokeslet", &Kernel::stokeslet)
      .def_static("stresslet", &Kernel::stresslet)
      .def_static("biot_savart", &Kernel::biot_savart)
      .def_static("matern", &Kernel::matern)
      .def_static("multiquadric", &Kernel::multiquadric)
      .def_static("polyharmonic", &Kernel::polyharmonic)
      .def_static("trace", &trace)
      .def_static("from_function", &from_function)
      .def("with_slope", &detail::as_slope_of)
      .def("with_anisotropy", &Kernel::with_anisotropy)
      .def("values", &Kernel::values)
      .def_prop_ro("source_components", &Kernel::source_components)
      .def_prop_ro("target_components", &Kernel::target_components)
      .def_prop_ro("is_complex", &Kernel::is_complex)
      .def_prop_ro("name", [](const Kernel& kernel) { return kernel.traits().name; })
      .def_prop_ro("homogeneity", [](const Kernel& kernel) { return kernel.traits().homogeneity; })
      .def_prop_ro("parity", [](const Kernel& kernel) {
        const auto [x, y, z] = kernel.traits().parity;
        return nb::make_tuple(static_cast<int>(x), static_cast<int>(y), static_cast<int>(z));
      });
}

}  // namespace farfold::python
