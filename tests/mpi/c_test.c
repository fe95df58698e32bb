/* farfold/mpi.h against farfold_m2l, and its refusals. For two ranks or more.
 * With the argument "cuda", the plans take their host arrays through the GPU. */

#include <farfold/mpi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { side = 8, total = side * side * side, order = 4, nodes = order * order * order };

static int rank, ranks, failures;
static farfold_cell all[total], own[total];
static double multipoles[total * nodes], whole[total * nodes], from[total * nodes],
    to[total * nodes];

static void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "rank %d: %s does not hold; last error: %s\n", rank, what, farfold_last_error());
  ++failures;
}
#define EXPECT(condition) expect(condition, #condition)
#define WORKS(call) EXPECT((call) == FARFOLD_SUCCESS)
#define REFUSED(call, text) \
  EXPECT((call) == FARFOLD_INVALID_ARGUMENT && strstr(farfold_last_error(), text) != NULL)

/* Rank r owns the cells r, r + ranks, ... */
static double error_of(int64_t count) {
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < count * nodes; ++i) {
    const double exact = whole[(i / nodes * ranks + rank) * nodes + i % nodes];
    error = hypot(error, to[i] - exact);
    norm = hypot(norm, exact);
  }
  return error / norm;
}

static void test_reports(const farfold_distributed_m2l* plan, int on_cuda) {
  int levels = 0;
  farfold_level_report report = FARFOLD_LEVEL_REPORT_INIT;
  farfold_traffic traffic = FARFOLD_TRAFFIC_INIT;
  WORKS(farfold_distributed_m2l_level_count(plan, &levels));
  WORKS(farfold_distributed_m2l_level(plan, 0, &report));
  WORKS(farfold_distributed_m2l_traffic(plan, &traffic));
  EXPECT(levels == 1 && report.level == 3);
  EXPECT(traffic.neighbours == ranks - 1 && traffic.bytes_sent > 0);
  EXPECT(traffic.staged == on_cuda);
}

/* Rank r has a unit charge at x = r. */
static void test_fmm(const farfold_device* device, int on_cuda) {
  farfold_kernel* kernel = NULL;
  WORKS(farfold_kernel_laplace(&kernel));
  farfold_fmm_options options = FARFOLD_FMM_OPTIONS_INIT;
  options.host_arrays = on_cuda;
  farfold_fmm* fmm = NULL;
  REFUSED(farfold_distributed_fmm_create(MPI_COMM_WORLD, FARFOLD_F64, device,
                                         rank == 1 ? NULL : kernel, &options, &fmm),
          "on rank 1: kernel is null");
  WORKS(
      farfold_distributed_fmm_create(MPI_COMM_WORLD, FARFOLD_F64, device, kernel, &options, &fmm));
  const double point[3] = {rank, 0, 0};
  const double charge = 1;
  double potential = 0;
  farfold_points points = {
      .data = point, .count = 1, .dimension = 3, .type = rank == 1 ? 99 : FARFOLD_F64};
  REFUSED(farfold_fmm_set_points(fmm, points, NULL, NULL), "on rank 1: sources");
  points.type = FARFOLD_F64;
  WORKS(farfold_fmm_set_points(fmm, points, NULL, NULL));
  farfold_inputs inputs = FARFOLD_INPUTS_INIT;
  farfold_outputs outputs = FARFOLD_OUTPUTS_INIT;
  inputs.charges = (farfold_in){&charge, 1, 0, FARFOLD_F64};
  outputs.potential = (farfold_out){&potential, 1, 0, FARFOLD_F64};
  REFUSED(rank == 1 ? farfold_fmm_abandon(fmm, "no charges")
                    : farfold_fmm_apply(fmm, &inputs, &outputs, NULL, NULL),
          "on rank 1: no charges");
  WORKS(farfold_fmm_apply(fmm, &inputs, &outputs, NULL, NULL));
  for (int other = 0; other < ranks; ++other) {
    if (other != rank) potential -= 1 / fabs((double)(other - rank));
  }
  EXPECT(fabs(potential) < 1e-12);
  farfold_traffic traffic = FARFOLD_TRAFFIC_INIT;
  WORKS(farfold_distributed_fmm_traffic(fmm, &traffic));
  EXPECT(traffic.bytes_sent > 0);
  farfold_fmm_destroy(fmm);
  farfold_kernel_destroy(kernel);
}

int main(int argc, char** argv) {
  const int on_cuda = argc > 1 && strcmp(argv[1], "cuda") == 0;
  if (on_cuda && farfold_cuda_count() == 0) {
    const char* required = getenv("FARFOLD_REQUIRE_GPU");
    return required != NULL && strcmp(required, "1") == 0 ? 1 : 77;
  }
  farfold_device* device = NULL;
  farfold_kernel* kernel = NULL;
  farfold_operators* operators = NULL;
  farfold_operator_options accuracy = FARFOLD_OPERATOR_OPTIONS_INIT;
  accuracy.order = order;
  accuracy.tolerance = 1e-2;
  WORKS(on_cuda ? farfold_device_cuda(0, NULL, &device) : farfold_device_cpu(NULL, &device));
  WORKS(farfold_kernel_yukawa(2, &kernel));
  WORKS(farfold_operators_create(kernel, 1, &accuracy, &operators));

  farfold_distributed_m2l* plan = NULL;
  const farfold_cells none = {NULL, 0};
  REFUSED(farfold_distributed_m2l_create(MPI_COMM_WORLD, FARFOLD_F64, device, operators, none, NULL,
                                         NULL, &plan),
          "MPI_Init");
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  /* Level 3, under the top cells of level 0 that a period needs. */
  int64_t count = 0;
  for (int i = 0; i < total * nodes; ++i) multipoles[i] = sin(i);
  for (int i = 0; i < total; ++i) {
    const farfold_cell cell = {3, i / side / side, i / side % side, i % side};
    const farfold_cell root = {0, 0, 0, 0};
    all[i] = i == 0 ? root : cell;
    if (i % ranks != rank) continue;
    memcpy(from + count * nodes, multipoles + (ptrdiff_t)i * nodes, sizeof(double[nodes]));
    own[count++] = all[i];
  }
  const farfold_cells all_cells = {all, total};
  const farfold_cells cells = {own, count};
  const farfold_in in = {from, count * nodes, 0, FARFOLD_F64};
  const farfold_out out = {to, count * nodes, 0, FARFOLD_F64};
  const farfold_in whole_in = {multipoles, (int64_t)total * nodes, 0, FARFOLD_F64};
  const farfold_out whole_out = {whole, (int64_t)total * nodes, 0, FARFOLD_F64};

  farfold_interaction_options periodic = FARFOLD_INTERACTION_OPTIONS_INIT;
  farfold_m2l_options exact = FARFOLD_M2L_OPTIONS_INIT;
  farfold_distributed_m2l_options options = FARFOLD_DISTRIBUTED_M2L_OPTIONS_INIT;
  farfold_m2l_apply_options setting = FARFOLD_M2L_APPLY_OPTIONS_INIT;
  periodic.period[1] = options.period[1] = 1;
  exact.reduced_precision = options.reduced_precision = 0;
  exact.host_arrays = options.host_arrays = on_cuda;
  options.cuda_aware = 0;
  setting.overwrite = 1;
  setting.scale = 3;
  farfold_interactions* lists = NULL;
  farfold_m2l* single = NULL;
  WORKS(farfold_interactions_from_cells(all_cells, NULL, &periodic, &lists));
  WORKS(farfold_m2l_create(FARFOLD_F64, device, operators, lists, &exact, &single));

  REFUSED(farfold_distributed_m2l_create(MPI_COMM_WORLD, FARFOLD_F64, rank == 1 ? NULL : device,
                                         operators, cells, &options, NULL, &plan),
          "on rank 1: device is null");
  REFUSED(farfold_distributed_m2l_create(MPI_COMM_WORLD, rank == 1 ? 99 : FARFOLD_F64, device,
                                         operators, cells, &options, NULL, &plan),
          "on rank 1: precision");
  EXPECT(plan == NULL);
  WORKS(farfold_distributed_m2l_create(MPI_COMM_WORLD, FARFOLD_F64, device, operators, none,
                                       &options, NULL, &plan));
  WORKS(farfold_distributed_m2l_set_cells(plan, cells, NULL));

  farfold_in floats = in;
  floats.type = FARFOLD_F32;
  REFUSED(farfold_distributed_m2l_apply(plan, rank == 1 ? floats : in, out, NULL, &setting),
          "on rank 1: multipoles holds f32");
  WORKS(farfold_m2l_apply(single, whole_in, whole_out, NULL, &setting));
  WORKS(farfold_distributed_m2l_apply(plan, in, out, NULL, &setting));
  EXPECT(error_of(count) < 1e-12);
  WORKS(farfold_m2l_apply_transposed(single, whole_in, whole_out, NULL, &setting));
  WORKS(farfold_distributed_m2l_apply_transposed(plan, in, out, NULL, &setting));
  EXPECT(error_of(count) < 1e-12);

  test_reports(plan, on_cuda);
  test_fmm(device, on_cuda);

  /* A plan may outlive MPI. */
  MPI_Finalize();
  REFUSED(farfold_distributed_m2l_apply(plan, in, out, NULL, NULL), "MPI_Finalize");
  farfold_distributed_m2l_destroy(plan);
  farfold_m2l_destroy(single);
  farfold_interactions_destroy(lists);
  farfold_operators_destroy(operators);
  farfold_kernel_destroy(kernel);
  farfold_device_destroy(device);
  return failures != 0;
}
