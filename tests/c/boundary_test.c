#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

void bad_arguments_are_named(void) {
  farfold_kernel* kernel;
  farfold_device* gpu = device;
  farfold_fmm* fmm;
  farfold_interactions* lists;
  farfold_fmm_options options = FARFOLD_FMM_OPTIONS_INIT;
  EXPECT(strcmp(farfold_last_error(), "") == 0);
  FAILS(farfold_device_cuda(1000, NULL, &gpu), FARFOLD_NO_DEVICE, "");
  EXPECT(gpu == NULL);
  REFUSED(farfold_kernel_laplace(NULL), "kernel is null");
  REFUSED(farfold_kernel_plummer(-1, &kernel), "epsilon is -1");
  OK(farfold_kernel_laplace(&kernel));
  REFUSED(farfold_fmm_create(FARFOLD_F32, NULL, kernel, NULL, &fmm), "device is null");
  REFUSED(farfold_fmm_create(FARFOLD_I32, device, kernel, NULL, &fmm), "precision");
  options.tolerance = 1e-12;
  FAILS(farfold_fmm_create(FARFOLD_F32, device, kernel, &options, &fmm),
        FARFOLD_UNREACHABLE_TOLERANCE, "tolerance");
  options.order = (int64_t)1 << 32;
  REFUSED(farfold_fmm_create(FARFOLD_F32, device, kernel, &options, &fmm), "order is 4294967296");

  OK(farfold_fmm_create(FARFOLD_F64, device, kernel, NULL, &fmm));
  double p[6] = {0, 0, 0, 2, 0, NAN};
  double u[6] = {7, 7};
  FAILS(farfold_fmm_set_points(fmm, farfold_points_f64(p, 2), NULL, NULL), FARFOLD_NOT_FINITE,
        "sources");
  p[5] = 0;
  REFUSED(farfold_fmm_set_points(NULL, farfold_points_f64(p, 2), NULL, NULL), "fmm is null");
  REFUSED(farfold_fmm_set_points(fmm, farfold_points_f64(NULL, 2), NULL, NULL), "sources is null");
  REFUSED(farfold_fmm_set_points(fmm, (farfold_points){p, 1, 4, FARFOLD_F64}, NULL, NULL),
          "dimension 4");
  OK(farfold_fmm_set_points(fmm, farfold_points_f64(p, 2), NULL, NULL));
  farfold_inputs in = charges(farfold_in_f32((float[]){1, 1}, 2));
  farfold_outputs out = potential(farfold_out_f64(u, 2));
  REFUSED(farfold_fmm_apply(fmm, &in, &out, NULL, NULL), "charges holds f32, but must hold f64");
  in.charges = farfold_in_f64(p, 3);
  REFUSED(farfold_fmm_apply(fmm, &in, &out, NULL, NULL), "charges has 3 values");
  in.charges.size = 2;
  REFUSED(farfold_fmm_apply(fmm, NULL, &out, NULL, NULL), "inputs is null");
  REFUSED(farfold_fmm_apply(fmm, &in, NULL, NULL, NULL), "outputs is null");
  out.gradient = farfold_out_f64(u + 2, 2);
  REFUSED(farfold_fmm_apply(fmm, &in, &out, NULL, NULL), "gradient has the size 2");
  EXPECT(u[0] == 7 && u[1] == 7);
  REFUSED(farfold_fmm_near_pair_count(fmm, NULL, NULL), "count is null");

  const farfold_cells cells = {level_two(), 64};
  const farfold_in index = farfold_in_i32((int32_t[]){1}, 1);
  REFUSED(farfold_interactions_from_cells((farfold_cells){NULL, 1}, NULL, NULL, &lists), "null");
  REFUSED(farfold_interactions_from_pairs(cells, NULL, index, index, 2, NULL, &lists), "base is 2");
  REFUSED(farfold_interactions_from_slots(cells, NULL, in.charges, 0, NULL, &lists),
          "table holds f64");
  farfold_interactions_destroy(lists);
  farfold_fmm_destroy(fmm);
  farfold_kernel_destroy(kernel);
}

void structs_of_other_versions_work(void) {
  farfold_kernel* kernel = skewed_kernel();
  farfold_operators* operators;
  struct {
    farfold_operator_options known;
    int64_t later;
  } options = {FARFOLD_OPERATOR_OPTIONS_INIT, 0};
  options.known.struct_size = 0;
  REFUSED(farfold_operators_create(kernel, 1, &options.known, &operators), "struct_size");
  options.known.struct_size = sizeof options;
  OK(farfold_operators_create(kernel, 1, &options.known, &operators));
  farfold_operators_destroy(operators);
  options.later = 1;
  FAILS(farfold_operators_create(kernel, 1, &options.known, &operators), FARFOLD_UNSUPPORTED,
        "options");
  options.known.tolerance = -1;
  options.known.struct_size = offsetof(farfold_operator_options, tolerance);
  OK(farfold_operators_create(kernel, 1, &options.known, &operators));
  farfold_operators_destroy(operators);
  farfold_kernel_destroy(kernel);

  farfold_octree* tree;
  farfold_octree_arrays arrays = FARFOLD_OCTREE_ARRAYS_INIT;
  arrays.struct_size = offsetof(farfold_octree_arrays, nodes);
  OK(farfold_octree_create(farfold_points_f64(uniform(6, 0, 1), 2), NULL, &tree));
  OK(farfold_octree_get_arrays(tree, &arrays));
  EXPECT(arrays.cells.count == 1 && arrays.nodes == NULL);
  farfold_octree_destroy(tree);
  REFUSED(farfold_octree_create(farfold_points_2d_f64(uniform(4, 0, 1), 2), NULL, &tree),
          "dimension 2");
}

static void* fail_on_sigma(void* unused) {
  farfold_kernel* kernel;
  EXPECT(strcmp(farfold_last_error(), "") == 0);
  REFUSED(farfold_kernel_gaussian(0, &kernel), "sigma");
  return unused;
}

void each_thread_has_its_message(void) {
  farfold_kernel* kernel;
  pthread_t thread;
  REFUSED(farfold_kernel_yukawa(-1, &kernel), "kappa");
  EXPECT(pthread_create(&thread, NULL, fail_on_sigma, NULL) == 0);
  EXPECT(pthread_join(thread, NULL) == 0);
  EXPECT(strstr(farfold_last_error(), "kappa") != NULL);
}

static double constant(double x, double y, double z, void* value) {
  return *(double*)value + 0 * (x + y + z);
}

static void increment(void* value) { ++*(double*)value; }

void callbacks_keep_their_data_and_traits(void) {
  double value = 3;
  farfold_kernel_traits traits = FARFOLD_KERNEL_TRAITS_INIT;
  farfold_kernel* kernel;
  traits.parity[1] = 3;
  REFUSED(farfold_kernel_from_function(constant, &value, increment, &traits, &kernel), "parity");
  REFUSED(farfold_kernel_from_function(NULL, &value, increment, NULL, &kernel), "function is null");
  EXPECT(value == 5);

  traits.parity[1] = FARFOLD_PARITY_EVEN;
  traits.has_at_zero = 1;
  traits.at_zero = 100;
  OK(farfold_kernel_from_function(constant, &value, increment, &traits, &kernel));
  double u[2];
  const farfold_points points = farfold_points_f64(uniform(6, 0, 1), 2);
  const farfold_inputs in = charges(farfold_in_f64((double[]){1, 2}, 2));
  const farfold_outputs out = potential(farfold_out_f64(u, 2));
  farfold_direct_sum_options options = FARFOLD_DIRECT_SUM_OPTIONS_INIT;
  OK(farfold_direct_sum(device, kernel, points, NULL, &in, &out, &options));
  EXPECT(u[0] == 110);
  options.exclude_self = 1;
  OK(farfold_direct_sum(device, kernel, points, NULL, &in, &out, &options));
  EXPECT(u[0] == 10);

  farfold_operators* operators;
  OK(farfold_operators_create(kernel, 1, NULL, &operators));
  farfold_kernel_destroy(kernel);
  EXPECT(value == 5);
  farfold_operators_destroy(operators);
  EXPECT(value == 6);
}

static void* allocate(size_t bytes, void* budget) {
  void* pointer = NULL;
  if (bytes > *(size_t*)budget || posix_memalign(&pointer, 64, bytes) != 0) return NULL;
  *(size_t*)budget -= bytes;
  return pointer;
}

static void deallocate(void* pointer, size_t bytes, void* budget) {
  *(size_t*)budget += bytes;
  free(pointer);
}

void allocator_gets_back_all(void) {
  size_t budget = 0;
  farfold_allocator allocator = FARFOLD_ALLOCATOR_INIT;
  farfold_device* cpu;
  allocator.allocate = allocate;
  allocator.user_data = &budget;
  REFUSED(farfold_device_cpu(&allocator, &cpu), "deallocate is null");
  allocator.deallocate = deallocate;
  OK(farfold_device_cpu(&allocator, &cpu));

  const farfold_cells cells = {level_two(), 64};
  farfold_interaction_options options = FARFOLD_INTERACTION_OPTIONS_INIT;
  farfold_interactions* lists;
  options.device = cpu;
  FAILS(farfold_interactions_from_cells(cells, NULL, &options, &lists), FARFOLD_OUT_OF_MEMORY, "");
  budget = 1 << 30;
  OK(farfold_interactions_from_cells(cells, NULL, &options, &lists));
  farfold_device_destroy(cpu);
  EXPECT(budget < 1 << 30);
  farfold_interactions_destroy(lists);
  EXPECT(budget == 1 << 30);
}

/* Programs that were compiled against a release have these offsets in them. */
void released_fields_keep_their_places(void) {
#define AT(type, field, word) \
  EXPECT(offsetof(farfold_##type##_options, field) == (size_t)8 * (word))
  AT(operator, order, 1);
  AT(operator, tolerance, 2);
  AT(interaction, device, 1);
  AT(interaction, stream, 2);
  AT(interaction, period, 3);
  AT(octree, leaf_size, 1);
  AT(octree, stream, 2);
  AT(m2l, method, 1);
  AT(m2l, reduced_precision, 2);
  AT(m2l, host_arrays, 3);
  AT(m2l_apply, scale, 1);
  AT(m2l_apply, overwrite, 2);
  AT(distributed_m2l, method, 1);
  AT(distributed_m2l, reduced_precision, 2);
  AT(distributed_m2l, host_arrays, 3);
  AT(distributed_m2l, period, 4);
  AT(distributed_m2l, cuda_aware, 7);
  AT(fmm, tolerance, 1);
  AT(fmm, near_radius, 2);
  AT(fmm, derivatives, 3);
  AT(fmm, exclude_self, 4);
  AT(fmm, reduced_precision, 5);
  AT(fmm, host_arrays, 6);
  AT(fmm, order, 7);
  AT(fmm, rank, 8);
  AT(fmm, leaf_size, 9);
  AT(fmm, period, 10);
  AT(fmm, neutralise, 13);
  AT(fmm, right_hand_sides, 14);
  AT(fmm_apply, far_field_only, 1);
  AT(direct_sum, exclude_self, 1);
  AT(direct_sum, stream, 2);
}

void options_are_set_by_name(void) {
  const char* const type = "farfold_fmm_options";
  const farfold_in three = farfold_in_f64((double[]){1, 2, 3}, 3);
  farfold_fmm_options options;
  REFUSED(farfold_options_init(NULL, &options, sizeof options), "type is null");
  REFUSED(farfold_options_init("farfold_fmm", &options, sizeof options), "type is farfold_fmm,");
  REFUSED(farfold_options_init(type, NULL, sizeof options), "options is null");
  REFUSED(farfold_options_init(type, &options, 8), "room is 8");
  OK(farfold_options_init(type, &options, sizeof options));
  OK(farfold_options_set(type, &options, "period", three));
  EXPECT(options.period[0] == 1 && options.period[2] == 3);

  REFUSED(farfold_options_set(type, NULL, "period", three), "options is null");
  REFUSED(farfold_options_set(type, &options, NULL, three), "field is null");
  REFUSED(farfold_options_set(type, &options, "period", farfold_in_f64(NULL, 3)), "period is null");
  REFUSED(farfold_options_set(type, &options, "tolerance", three), "tolerance has the size 3");
  REFUSED(farfold_options_set(type, &options, "order", three), "order holds f64");
  FAILS(farfold_options_set(type, &options, "periods", three), FARFOLD_UNSUPPORTED, "periods");
  options.struct_size = offsetof(farfold_fmm_options, period);
  FAILS(farfold_options_set(type, &options, "period", three), FARFOLD_UNSUPPORTED, "period");
  EXPECT(options.tolerance == 1e-4 && options.order == 0);
}
