/* Plans across MPI ranks, for C. Link with farfold::mpi. farfold/mpi.hpp has the contract. */
#ifndef FARFOLD_MPI_H
#define FARFOLD_MPI_H

#include <mpi.h>

#include "farfold/farfold.h"

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, bugprone-macro-parentheses): this is C */
#ifdef __cplusplus
extern "C" {
#endif

typedef struct farfold_distributed_m2l farfold_distributed_m2l;

typedef struct farfold_traffic {
  size_t struct_size;
  int64_t neighbours, ghost_cells, boundary_cells, bytes_sent, bytes_received, staged;
} farfold_traffic;
#define FARFOLD_TRAFFIC_INIT {sizeof(farfold_traffic), 0, 0, 0, 0, 0, 0}

/* These are collective, and fail on all ranks if they fail on one. The exceptions are a null plan
 * and a communicator that cannot be used, which leave no way to tell the others. */
farfold_status farfold_distributed_m2l_create(MPI_Comm communicator, int precision,
                                              const farfold_device* device,
                                              const farfold_operators* operators,
                                              farfold_cells cells,
                                              const farfold_distributed_m2l_options* options,
                                              farfold_stream stream, farfold_distributed_m2l** m2l);
/* The same for a communicator of Fortran's. */
farfold_status farfold_distributed_m2l_create_fortran(
    MPI_Fint communicator, int precision, const farfold_device* device,
    const farfold_operators* operators, farfold_cells cells,
    const farfold_distributed_m2l_options* options, farfold_stream stream,
    farfold_distributed_m2l** m2l);
farfold_status farfold_distributed_m2l_apply(farfold_distributed_m2l* m2l, farfold_in multipoles,
                                             farfold_out locals, farfold_stream stream,
                                             const farfold_m2l_apply_options* options);
farfold_status farfold_distributed_m2l_apply_transposed(farfold_distributed_m2l* m2l,
                                                        farfold_in at_targets,
                                                        farfold_out at_sources,
                                                        farfold_stream stream,
                                                        const farfold_m2l_apply_options* options);
farfold_status farfold_distributed_m2l_set_cells(farfold_distributed_m2l* m2l, farfold_cells cells,
                                                 farfold_stream stream);

/* These describe this rank. */
farfold_status farfold_distributed_m2l_level_count(const farfold_distributed_m2l* m2l, int* count);
farfold_status farfold_distributed_m2l_level(const farfold_distributed_m2l* m2l, int index,
                                             farfold_level_report* report);
farfold_status farfold_distributed_m2l_traffic(const farfold_distributed_m2l* m2l,
                                               farfold_traffic* traffic);

void farfold_distributed_m2l_destroy(farfold_distributed_m2l* m2l);

/* Collective. The farfold_fmm_ calls then take each rank's own points, and are collective too. */
farfold_status farfold_distributed_fmm_create(MPI_Comm communicator, int precision,
                                              const farfold_device* device,
                                              const farfold_kernel* kernel,
                                              const farfold_fmm_options* options,
                                              farfold_fmm** fmm);
farfold_status farfold_distributed_fmm_create_fortran(MPI_Fint communicator, int precision,
                                                      const farfold_device* device,
                                                      const farfold_kernel* kernel,
                                                      const farfold_fmm_options* options,
                                                      farfold_fmm** fmm);
/* Of this rank, in the last product. */
farfold_status farfold_distributed_fmm_traffic(const farfold_fmm* fmm, farfold_traffic* traffic);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, bugprone-macro-parentheses) */

#endif
