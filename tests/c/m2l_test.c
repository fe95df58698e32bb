#include <stdlib.h>
#include <string.h>

#include "support.h"

enum { order = 3, nodes = 27, cell_count = 64, length = cell_count * nodes };

/* The operators' tolerance. */
static const double bound = 1e-5;

static farfold_operator_options operator_options(void) {
  farfold_operator_options options = FARFOLD_OPERATOR_OPTIONS_INIT;
  options.order = order;
  options.tolerance = bound;
  return options;
}

static farfold_operators* operators_of(farfold_kernel* kernel) {
  const farfold_operator_options options = operator_options();
  farfold_operators* operators;
  OK(farfold_operators_create(kernel, 1, &options, &operators));
  farfold_kernel_destroy(kernel);
  return operators;
}

static farfold_interactions* standard_lists(int sources, int targets) {
  const farfold_cell* cells = level_two();
  farfold_interactions* lists;
  OK(farfold_interactions_from_cells((farfold_cells){cells, sources},
                                     &(farfold_cells){cells, targets}, NULL, &lists));
  return lists;
}

/* Destroys the operators and the lists, which a plan outlives. */
static farfold_m2l* plan(int precision, farfold_operators* operators, farfold_interactions* lists,
                         int method, int host_arrays) {
  farfold_m2l_options options = FARFOLD_M2L_OPTIONS_INIT;
  options.method = method;
  options.reduced_precision = 0;
  options.host_arrays = host_arrays;
  farfold_m2l* m2l;
  OK(farfold_m2l_create(precision, device, operators, lists, &options, &m2l));
  farfold_operators_destroy(operators);
  farfold_interactions_destroy(lists);
  return m2l;
}

static farfold_m2l* skewed_plan(int precision, int host_arrays) {
  return plan(precision, operators_of(skewed_kernel()), standard_lists(cell_count, cell_count),
              FARFOLD_METHOD_AUTOMATIC, host_arrays);
}

static int far_apart(farfold_cell a, farfold_cell b) {
  return llabs(a.x - b.x) > 1 || llabs(a.y - b.y) > 1 || llabs(a.z - b.z) > 1;
}

/* The skewed kernel's M2L on level 2, from its definition. */
static double* by_definition(const double* multipoles) {
  const farfold_cell* cells = level_two();
  double t[order];
  OK(farfold_chebyshev_nodes(order, t));
  double (*at)[3] = zeros(length * sizeof *at);
  for (int i = 0; i < length; ++i) {
    const farfold_cell cell = cells[i / nodes];
    at[i][0] = (cell.x + 0.5 * t[i / 9 % 3]) / 4;
    at[i][1] = (cell.y + 0.5 * t[i / 3 % 3]) / 4;
    at[i][2] = (cell.z + 0.5 * t[i % 3]) / 4;
  }
  double* locals = zeros(length * sizeof(double));
  for (int l = 0; l < length; ++l) {
    for (int m = 0; m < length; ++m) {
      if (!far_apart(cells[l / nodes], cells[m / nodes])) continue;
      locals[l] += multipoles[m] *
                   skewed(at[l][0] - at[m][0], at[l][1] - at[m][1], at[l][2] - at[m][2], NULL);
    }
  }
  return locals;
}

static double* product(farfold_m2l* m2l, const double* multipoles) {
  double* locals = put(zeros(length * sizeof(double)), length);
  OK(farfold_m2l_apply(m2l, farfold_in_f64(put(multipoles, length), length),
                       farfold_out_f64(locals, length), stream, NULL));
  return get(locals, length);
}

void m2l_matches_its_definition(void) {
  const double* x = uniform(length, -1, 1);
  const double* exact = by_definition(x);
  farfold_m2l* m2l = plan(FARFOLD_F64, operators_of(skewed_kernel()),
                          standard_lists(cell_count, cell_count), FARFOLD_METHOD_REFERENCE, 0);
  BELOW(relative_error(product(m2l, x), exact, length), 1e-13);
  farfold_m2l_destroy(m2l);

  m2l = skewed_plan(FARFOLD_F32, 0);
  const float* multipoles = upload(rounded(x, length), length * sizeof(float));
  float* locals = upload(zeros(length * sizeof(float)), length * sizeof(float));
  OK(farfold_m2l_apply(m2l, farfold_in_f32(multipoles, length), farfold_out_f32(locals, length),
                       stream, NULL));
  BELOW(relative_error(get_floats(locals, length), exact, length), bound);

  int count = 0;
  farfold_level_report report = FARFOLD_LEVEL_REPORT_INIT;
  OK(farfold_m2l_level_count(m2l, &count));
  OK(farfold_m2l_level(m2l, 0, &report));
  EXPECT(count == 1 && report.level == 2 && report.cells == cell_count && report.order == order);
  EXPECT(report.pairs == 64 * 64 - 1000 && report.method != FARFOLD_METHOD_FOLDED);
  EXPECT(strstr(report.why_not_folded, "skewed") != NULL);
  FAILS(farfold_m2l_level(m2l, 1, &report), FARFOLD_INVALID_ARGUMENT, "index is 1");
  farfold_m2l_destroy(m2l);
}

void m2l_takes_each_kind_of_list(void) {
  const farfold_cell* cells = level_two();
  int32_t* targets = zeros(64 * 64 * sizeof(int32_t));
  int64_t* sources = zeros(64 * 64 * sizeof(int64_t));
  int64_t* table = zeros(64 * 216 * sizeof(int64_t));
  double centres[cell_count][3];
  double widths[cell_count];
  int pairs = 0;
  for (int t = 0; t < cell_count; ++t) {
    widths[t] = 2;
    centres[t][0] = 2. * cells[t].x + 2;
    centres[t][1] = 2. * cells[t].y + 3;
    centres[t][2] = 2. * cells[t].z + 4;
    for (int s = 0; s < 216; ++s) {
      const int acts = s < cell_count && far_apart(cells[t], cells[s]);
      table[216 * t + s] = acts ? s : -1;
      if (!acts) continue;
      targets[pairs] = t + 1;
      sources[pairs++] = s + 1;
    }
  }
  farfold_cell found[cell_count];
  OK(farfold_cells_from_centres(farfold_points_f64(*centres, cell_count),
                                farfold_in_f64(widths, cell_count), (double[]){1, 2, 3}, 8, found));
  EXPECT(memcmp(found, cells, sizeof found) == 0);

  const farfold_cell* there = upload(cells, sizeof found);
  farfold_interaction_options options = FARFOLD_INTERACTION_OPTIONS_INIT;
  options.device = device;
  options.stream = stream;
  farfold_interactions* lists[2];
  OK(farfold_interactions_from_slots((farfold_cells){there, cell_count}, NULL,
                                     farfold_in_i64(table, 64 * 216), 0, &options, &lists[0]));
  OK(farfold_interactions_from_pairs(
      (farfold_cells){cells, cell_count}, &(farfold_cells){found, cell_count},
      farfold_in_i32(targets, pairs), farfold_in_i64(sources, pairs), 1, NULL, &lists[1]));

  const double* x = uniform(length, -1, 1);
  const double* exact = by_definition(x);
  farfold_m2l* m2l = plan(FARFOLD_F64, operators_of(skewed_kernel()), standard_lists(5, 60),
                          FARFOLD_METHOD_GEMM, 0);
  for (int i = 0; i < 2; ++i) {
    int64_t count = 0;
    OK(farfold_interactions_pair_count(lists[i], &count));
    EXPECT(count == pairs);
    OK(farfold_m2l_set_interactions(m2l, lists[i], stream));
    farfold_interactions_destroy(lists[i]);
    BELOW(relative_error(product(m2l, x), exact, length), bound);
  }
  farfold_m2l_destroy(m2l);
}

void m2l_takes_strides_and_options(void) {
  enum { stride = length + 5, size = 2 * stride };
  const double* x = uniform(size, -1, 1);
  double* locals = put(x, size);
  const farfold_in in = {put(x, size), size, stride, FARFOLD_F64};
  const farfold_out out = {locals, size, stride, FARFOLD_F64};
  farfold_m2l_apply_options options = FARFOLD_M2L_APPLY_OPTIONS_INIT;
  options.scale = -2;
  options.overwrite = 1;
  farfold_m2l* m2l = skewed_plan(FARFOLD_F64, 0);
  OK(farfold_m2l_apply(m2l, in, out, stream, &options));
  for (int i = 0; i < 3; ++i) OK(farfold_m2l_apply(m2l, in, out, stream, NULL));
  const double* result = get(locals, size);
  BELOW(relative_error(result + stride, by_definition(x + stride), length), bound);
  EXPECT(result[length] == x[length]);
  if (on_cuda) {
    FAILS(farfold_m2l_apply(m2l, (farfold_in){x, size, stride, FARFOLD_F64}, out, stream, NULL),
          FARFOLD_WRONG_MEMORY, "multipoles");
  }
  farfold_m2l_destroy(m2l);

  /* Only the check sees an overflow. A struct that ends before `skip_check` asks for it. */
  m2l = skewed_plan(FARFOLD_F64, 0);
  const farfold_in huge = {put(uniform(size, 1e300, 2e300), size), size, stride, FARFOLD_F64};
  options.scale = 1e100;
  options.skip_check = 1;
  OK(farfold_m2l_apply(m2l, huge, out, stream, &options));
  options.struct_size = offsetof(farfold_m2l_apply_options, skip_check);
  FAILS(farfold_m2l_apply(m2l, huge, out, stream, &options), FARFOLD_NOT_FINITE, "overflows");
  farfold_m2l_destroy(m2l);
}

void m2l_takes_pointers_and_host_arrays(void) {
  double* x = uniform(length, -1, 1);
  const double* multipoles = put(x, length);
  double* locals = put(zeros(length * sizeof(double)), length);
  const double* from[cell_count] = {NULL};
  double* to[cell_count] = {NULL};
  for (int cell = 1; cell < cell_count; ++cell) {
    from[cell] = multipoles + cell * nodes;
    to[cell] = locals + cell * nodes;
  }
  memset(x, 0, nodes * sizeof(double));
  const double* exact = by_definition(x);

  farfold_m2l* m2l = skewed_plan(FARFOLD_F64, 0);
  OK(farfold_m2l_apply(m2l, farfold_in_f64_pointers(upload(from, sizeof from), cell_count),
                       farfold_out_f64_pointers(upload(to, sizeof to), cell_count), stream, NULL));
  BELOW(relative_error(get(locals, length) + nodes, exact + nodes, length - nodes), bound);
  EXPECT(get(locals, 1)[0] == 0);
  farfold_m2l_destroy(m2l);

  m2l = skewed_plan(FARFOLD_F64, 1);
  locals = zeros(length * sizeof(double));
  OK(farfold_m2l_apply(m2l, farfold_in_f64(x, length), farfold_out_f64(locals, length), stream,
                       NULL));
  BELOW(relative_error(locals, exact, length), bound);
  farfold_m2l_destroy(m2l);
}

void m2l_takes_given_matrices(void) {
  enum { slots = 8 * 216, size = nodes * nodes };
  double* matrices = zeros(slots * size * sizeof(double));
  farfold_offset* offsets = zeros(slots * sizeof(farfold_offset));
  farfold_operators* operators = operators_of(skewed_kernel());
  for (int i = 0; i < slots; ++i) {
    /* Slots with x fastest, unlike farfold's own. */
    const int octant = i / 216;
    const farfold_offset d = {i % 6 - 2 - octant / 4, i / 6 % 6 - 2 - octant / 2 % 2,
                              i / 36 % 6 - 2 - octant % 2};
    offsets[i] = d;
    if (abs(d.x) < 2 && abs(d.y) < 2 && abs(d.z) < 2) continue;
    OK(farfold_operators_matrix(operators, 3, d, matrices + i * size, size));
  }
  farfold_operators_destroy(operators);

  const farfold_operator_options options = operator_options();
  int64_t count = 0;
  OK(farfold_operators_from_matrices(farfold_in_f64(matrices, slots * size), offsets, slots,
                                     (double[]){0.125, 0.25, 0.5}, 3, &options, &operators));
  OK(farfold_operators_nodes(operators, &count));
  EXPECT(count == nodes);
  farfold_m2l* m2l = plan(FARFOLD_F64, operators, standard_lists(cell_count, cell_count),
                          FARFOLD_METHOD_AUTOMATIC, 0);
  const double* x = uniform(length, -1, 1);
  BELOW(relative_error(product(m2l, x), by_definition(x), length), bound);
  farfold_m2l_destroy(m2l);
}

void m2l_transposes(void) {
  enum { n = length, m = 40 * nodes };
  farfold_m2l* m2l = plan(FARFOLD_F64, operators_of(skewed_kernel()),
                          standard_lists(cell_count, 40), FARFOLD_METHOD_AUTOMATIC, 0);
  const double* x = uniform(n, -1, 1);
  const double* y = uniform(m, -1, 1);
  double* ax = put(zeros(m * sizeof(double)), m);
  double* aty = put(zeros(n * sizeof(double)), n);
  OK(farfold_m2l_apply(m2l, farfold_in_f64(put(x, n), n), farfold_out_f64(ax, m), stream, NULL));
  OK(farfold_m2l_apply_transposed(m2l, farfold_in_f64(put(y, m), m), farfold_out_f64(aty, n),
                                  stream, NULL));
  BELOW(adjoint_gap(x, get(ax, m), y, get(aty, n), n, m), 1e-12);
  farfold_m2l_destroy(m2l);
}
