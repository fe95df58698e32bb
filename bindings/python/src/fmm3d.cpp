// FMM3D's equations. Arrays come as their addresses, and 0 leaves one out.

#include <nanobind/stl/array.h>
#include <nanobind/stl/complex.h>

#include <tuple>

#include "binding.hpp"
#include "equations.hpp"

namespace farfold::python {
namespace {

using namespace fmm3d;

template <std::size_t count>
using Addresses = std::array<std::uintptr_t, count>;

template <class T>
T* at_address(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class T, class Struct, std::size_t count>
Struct pointers(const Addresses<count>& addresses) {
  return std::apply([](auto... each) { return Struct{at_address<T>(each)...}; }, addresses);
}

Points points_of(Memory points) {
  const auto all = point_view<double>(points);
  return {all.data(), static_cast<std::size_t>(all.size())};
}

At where(bool at_targets) { return at_targets ? At::targets : At::sources; }

}  // namespace

void bind_fmm3d(nb::module_& module) {
  module.def("default_place", [] { return default_device().index(); }, without_gil);
  nb::class_<Sums>(module, "Fmm3dSums")
      .def_static(
          "fast",
          [](std::int64_t nd, Memory sources, Memory targets, double eps, int place) {
            return Sums::fast(nd, points_of(sources), points_of(targets), eps,
                              place < 0 ? Device::cpu() : Device::cuda(place));
          },
          without_gil)
      .def_static("direct",
                  [](std::int64_t nd, Memory sources, Memory targets, double thresh) {
                    return Sums::direct(nd, points_of(sources), points_of(targets), thresh);
                  })
      .def(
          "laplace",
          [](const Sums& sums, bool at_targets, Addresses<2> given, Addresses<3> results) {
            add_laplace(sums, where(at_targets), pointers<double, Strengths<double>>(given),
                        pointers<double, Potentials<double>>(results));
          },
          without_gil)
      .def(
          "helmholtz",
          [](const Sums& sums, bool at_targets, Addresses<2> given, Addresses<3> results,
             Complex zk) {
            add_helmholtz(sums, zk, where(at_targets), pointers<Complex, Strengths<Complex>>(given),
                          pointers<Complex, Potentials<Complex>>(results));
          },
          without_gil)
      .def(
          "stokes",
          [](const Sums& sums, bool at_targets, Addresses<7> given, Addresses<3> results) {
            const auto at = [&](int i) { return at_address<double>(given[i]); };
            add_stokes(sums, where(at_targets),
                       {at(0), {at(1), at(2)}, {at(3), at(4)}, {at(5), at(6)}},
                       pointers<double, Flow>(results));
          },
          without_gil)
      .def(
          "maxwell",
          [](const Sums& sums, bool /*at_targets*/, Addresses<3> given, Addresses<3> results,
             Complex zk) {
            add_maxwell(sums, zk, pointers<Complex, Currents>(given),
                        pointers<Complex, ElectricField>(results));
          },
          without_gil);
}

}  // namespace farfold::python
