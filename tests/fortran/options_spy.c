/* Stands in for the C calls that take options: each keeps its struct, and fails. */

#include <farfold/farfold.h>
#include <stdbool.h>
#include <string.h>

static int64_t seen[64];

static farfold_status keep(const void* options) {
  memcpy(seen, options, *(const size_t*)options);
  return FARFOLD_UNSUPPORTED;
}

bool spy_saw(const int64_t* due) {
  const bool same = memcmp(seen, due, (size_t)due[0]) == 0;
  memset(seen, 0, sizeof seen);
  return same;
}

farfold_status farfold_device_cpu(const farfold_allocator* allocator, farfold_device** device) {
  *device = (farfold_device*)3; /* NOLINT(performance-no-int-to-ptr) */
  return FARFOLD_SUCCESS;
}

void farfold_device_destroy(farfold_device* device) {}

farfold_status farfold_operators_create(const farfold_kernel* kernel, double root_width,
                                        const farfold_operator_options* options,
                                        farfold_operators** operators) {
  return keep(options);
}

farfold_status farfold_interactions_from_cells(farfold_cells cells,
                                               const farfold_cells* target_cells,
                                               const farfold_interaction_options* options,
                                               farfold_interactions** interactions) {
  return keep(options);
}

farfold_status farfold_octree_create(farfold_points points, const farfold_octree_options* options,
                                     farfold_octree** octree) {
  return keep(options);
}

farfold_status farfold_m2l_create(int precision, const farfold_device* device,
                                  const farfold_operators* operators,
                                  const farfold_interactions* interactions,
                                  const farfold_m2l_options* options, farfold_m2l** m2l) {
  return keep(options);
}

farfold_status farfold_m2l_apply(farfold_m2l* m2l, farfold_in multipoles, farfold_out locals,
                                 farfold_stream stream, const farfold_m2l_apply_options* options) {
  return keep(options);
}

farfold_status farfold_m2l_apply_transposed(farfold_m2l* m2l, farfold_in at_targets,
                                            farfold_out at_sources, farfold_stream stream,
                                            const farfold_m2l_apply_options* options) {
  return keep(options);
}

farfold_status farfold_fmm_create(int precision, const farfold_device* device,
                                  const farfold_kernel* kernel, const farfold_fmm_options* options,
                                  farfold_fmm** fmm) {
  return keep(options);
}

farfold_status farfold_fmm_apply(farfold_fmm* fmm, const farfold_inputs* inputs,
                                 const farfold_outputs* outputs, farfold_stream stream,
                                 const farfold_fmm_apply_options* options) {
  return keep(options);
}

farfold_status farfold_fmm_apply_transposed(farfold_fmm* fmm, const farfold_inputs* inputs,
                                            const farfold_outputs* outputs, farfold_stream stream,
                                            const farfold_fmm_apply_options* options) {
  return keep(options);
}

farfold_status farfold_fmm_virial(farfold_fmm* fmm, farfold_in charges, double virial[9],
                                  farfold_stream stream, const farfold_fmm_apply_options* options) {
  return keep(options);
}

farfold_status farfold_direct_sum(const farfold_device* device, const farfold_kernel* kernel,
                                  farfold_points sources, const farfold_points* targets,
                                  const farfold_inputs* inputs, const farfold_outputs* outputs,
                                  const farfold_direct_sum_options* options) {
  return keep(options);
}

farfold_status farfold_distributed_m2l_create_fortran(
    int communicator, int precision, const farfold_device* device,
    const farfold_operators* operators, farfold_cells cells,
    const farfold_distributed_m2l_options* options, farfold_stream stream, void** m2l) {
  return keep(options);
}
