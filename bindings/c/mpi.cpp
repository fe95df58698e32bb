// Each call checks C's arguments where the other ranks hear of a refusal.

#include "farfold/mpi.h"

#include <memory>
#include <utility>

#include "farfold/detail/agreement.hpp"
#include "farfold/mpi.hpp"
#include "plans.hpp"

using namespace farfold;
using namespace farfold::c;
using detail::or_refuse_together;

namespace {

template <class Real>
struct Plan {
  std::unique_ptr<detail::DistributedPlan<Real>> shared;

  [[nodiscard]] std::span<const LevelReport> levels() const { return shared->levels(); }
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): C's name
struct farfold_distributed_m2l : PlanHandle<Plan> {
  std::shared_ptr<detail::Ranks> ranks;
};

namespace {

farfold_status multiply(farfold_distributed_m2l* m2l, bool transposed, farfold_in in,
                        farfold_out out, Stream stream, const farfold_m2l_apply_options* given) {
  return call_plan("m2l", m2l, [&]<class Real>(Plan<Real>& plan) {
    const auto read = or_refuse_together(*m2l->ranks, [&] {
      return std::pair{expansions<Real>(transposed, in, out, m2l->is_complex), options_of(given)};
    });
    const auto apply = [&](const auto& arrays) {
      plan.shared->apply(transposed, arrays.first, arrays.second, stream, read.second);
    };
    std::visit(apply, read.first);
  });
}

template <class Handle, class Create>
farfold_status from_fortran(MPI_Fint communicator, Handle** handle, const Create& create) {
  MPI_Comm converted = MPI_COMM_NULL;
  const farfold_status status = call([&] {
    if (handle != nullptr) *handle = nullptr;
    detail::require_running_mpi();
    converted = MPI_Comm_f2c(communicator);
    if (converted == MPI_Comm{}) refuse("communicator is ", communicator, ", which is none");
  });
  return status != FARFOLD_SUCCESS ? status : create(converted);
}

void write_traffic(farfold_traffic* traffic, const Traffic& own) {
  write_struct("traffic", traffic,
               {0, own.neighbours, own.ghost_cells, own.boundary_cells, own.bytes_sent,
                own.bytes_received, own.staged ? 1 : 0});
}

}  // namespace

farfold_status farfold_distributed_m2l_create(MPI_Comm communicator, int precision,
                                              const farfold_device* device,
                                              const farfold_operators* operators,
                                              farfold_cells cells,
                                              const farfold_distributed_m2l_options* options,
                                              farfold_stream stream,
                                              farfold_distributed_m2l** m2l) {
  return call([&] {
    if (m2l != nullptr) *m2l = nullptr;
    const std::shared_ptr<detail::Ranks> ranks = detail::make_mpi_ranks(communicator);
    DistributedM2LOptions chosen;
    auto handle = or_refuse_together(*ranks, [&] {
      required("m2l", m2l);
      required("device", device);
      chosen = options_of(options);
      const bool is_complex = required("operators", operators).value.kernel().is_complex();
      return with_real("precision", precision, [&]<class Real>(Real) {
        return std::make_unique<farfold_distributed_m2l>(
            farfold_distributed_m2l{{Plan<Real>{}, is_complex}, ranks});
      });
    });
    const auto build = [&]<class Real>(Plan<Real>& plan) {
      plan.shared = detail::make_distributed_plan<Real>(ranks, device->value, operators->value,
                                                        cell_view(cells), chosen, stream);
    };
    std::visit(build, handle->value);
    *m2l = handle.release();
  });
}

farfold_status farfold_distributed_m2l_create_fortran(
    MPI_Fint communicator, int precision, const farfold_device* device,
    const farfold_operators* operators, farfold_cells cells,
    const farfold_distributed_m2l_options* options, farfold_stream stream,
    farfold_distributed_m2l** m2l) {
  return from_fortran(communicator, m2l, [&](MPI_Comm converted) {
    return farfold_distributed_m2l_create(converted, precision, device, operators, cells, options,
                                          stream, m2l);
  });
}

farfold_status farfold_distributed_m2l_apply(farfold_distributed_m2l* m2l, farfold_in multipoles,
                                             farfold_out locals, farfold_stream stream,
                                             const farfold_m2l_apply_options* options) {
  return multiply(m2l, false, multipoles, locals, stream, options);
}

farfold_status farfold_distributed_m2l_apply_transposed(farfold_distributed_m2l* m2l,
                                                        farfold_in at_targets,
                                                        farfold_out at_sources,
                                                        farfold_stream stream,
                                                        const farfold_m2l_apply_options* options) {
  return multiply(m2l, true, at_targets, at_sources, stream, options);
}

farfold_status farfold_distributed_m2l_set_cells(farfold_distributed_m2l* m2l, farfold_cells cells,
                                                 farfold_stream stream) {
  return call_plan("m2l", m2l,
                   [&](auto& plan) { plan.shared->set_cells(cell_view(cells), stream); });
}

farfold_status farfold_distributed_m2l_level_count(const farfold_distributed_m2l* m2l, int* count) {
  return level_count("m2l", m2l, count);
}

farfold_status farfold_distributed_m2l_level(const farfold_distributed_m2l* m2l, int index,
                                             farfold_level_report* report) {
  return level_report("m2l", m2l, index, report);
}

farfold_status farfold_distributed_m2l_traffic(const farfold_distributed_m2l* m2l,
                                               farfold_traffic* traffic) {
  return call_plan("m2l", m2l,
                   [&](const auto& plan) { write_traffic(traffic, plan.shared->traffic()); });
}

void farfold_distributed_m2l_destroy(farfold_distributed_m2l* m2l) { delete m2l; }

farfold_status farfold_distributed_fmm_create(MPI_Comm communicator, int precision,
                                              const farfold_device* device,
                                              const farfold_kernel* kernel,
                                              const farfold_fmm_options* options,
                                              farfold_fmm** fmm) {
  return call([&] {
    if (fmm != nullptr) *fmm = nullptr;
    auto handle =
        detail::make_together(detail::make_mpi_ranks(communicator), [&](const auto& ranks) {
          required("fmm", fmm);
          const Kernel& function = required("kernel", kernel).value;
          return with_real("precision", precision, [&]<class Real>(Real) {
            return std::make_unique<farfold_fmm>(farfold_fmm{
                {detail::make_distributed_fmm<Real>(ranks, required("device", device).value,
                                                    function, options_of(options)),
                 function.is_complex()},
                ranks});
          });
        });
    *fmm = handle.release();
  });
}

farfold_status farfold_distributed_fmm_create_fortran(MPI_Fint communicator, int precision,
                                                      const farfold_device* device,
                                                      const farfold_kernel* kernel,
                                                      const farfold_fmm_options* options,
                                                      farfold_fmm** fmm) {
  return from_fortran(communicator, fmm, [&](MPI_Comm converted) {
    return farfold_distributed_fmm_create(converted, precision, device, kernel, options, fmm);
  });
}

farfold_status farfold_distributed_fmm_traffic(const farfold_fmm* fmm, farfold_traffic* traffic) {
  return call_plan("fmm", fmm,
                   [&](const auto& plan) { write_traffic(traffic, detail::traffic_of(plan)); });
}
