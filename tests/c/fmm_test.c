#include <math.h>
#include <string.h>

#include "support.h"

enum { n = 1500, m = 700 };

static farfold_fmm* solver(int precision, const farfold_kernel* kernel) {
  farfold_fmm_options options = FARFOLD_FMM_OPTIONS_INIT;
  options.tolerance = 1e-3;
  options.derivatives = options.reduced_precision = precision == FARFOLD_F32;
  options.leaf_size = 20;
  farfold_fmm* fmm;
  OK(farfold_fmm_create(precision, device, kernel, &options, &fmm));
  return fmm;
}

static farfold_kernel* laplace(void) {
  farfold_kernel* kernel;
  OK(farfold_kernel_laplace(&kernel));
  return kernel;
}

/* Two clusters in opposite corners, so that all pairs between them are far. */
void stages_compose_to_the_far_field(void) {
  enum { nodes = 216 };
  double* points = uniform(3 * n, 0, 0.2);
  double* q = uniform(n, 0, 1);
  for (int i = 3 * m; i < 3 * n; ++i) points[i] += 0.8;
  memset(q, 0, m * sizeof(double));

  farfold_octree* tree;
  farfold_octree_options tree_options = FARFOLD_OCTREE_OPTIONS_INIT;
  farfold_octree_arrays a = FARFOLD_OCTREE_ARRAYS_INIT;
  tree_options.leaf_size = 100;
  OK(farfold_octree_create(farfold_points_f64(put(points, 3 * n), n), &tree_options, &tree));
  OK(farfold_octree_get_arrays(tree, &a));
  int32_t leaves[n];
  for (int cell = 0; cell < a.cells.count; ++cell) {
    const farfold_octree_node node = a.nodes[cell];
    EXPECT(node.child_count > 0 || node.point_count <= 100);
    for (int i = 0; i < node.point_count; ++i) leaves[a.point_order[node.first_point + i]] = cell;
  }

  farfold_kernel* kernel = laplace();
  farfold_operators* operators;
  farfold_interactions* lists;
  farfold_m2l* m2l;
  farfold_stages* stages;
  OK(farfold_operators_create(kernel, a.root_width, NULL, &operators));
  OK(farfold_interactions_from_cells(a.cells, NULL, NULL, &lists));
  OK(farfold_m2l_create(FARFOLD_F64, device, operators, lists, NULL, &m2l));
  OK(farfold_stages_create(FARFOLD_F64, device, operators, a.origin, a.cells, &stages));
  OK(farfold_stages_set_points(stages, farfold_points_f64(points, n), farfold_in_i32(leaves, n), 0,
                               stream));

  const int64_t size = a.cells.count * nodes;
  double* multipoles = room(size);
  double* locals = room(size);
  double* u = room(n);
  double* exact = room(n);
  const farfold_inputs in = charges(farfold_in_f64(put(q, n), n));
  farfold_outputs out = potential(farfold_out_f64(u, n));
  OK(farfold_stages_p2m(stages, &in, farfold_out_f64(multipoles, size), stream));
  OK(farfold_stages_m2m(stages, farfold_out_f64(multipoles, size), stream));
  OK(farfold_m2l_apply(m2l, farfold_in_f64(multipoles, size), farfold_out_f64(locals, size), stream,
                       NULL));
  OK(farfold_stages_l2l(stages, farfold_out_f64(locals, size), stream));
  OK(farfold_stages_l2p(stages, farfold_in_f64(locals, size), &out, stream));
  out.potential.data = exact;
  OK(farfold_direct_sum(device, kernel, farfold_points_f64(points, n), NULL, &in, &out, NULL));
  BELOW(relative_error(get(u, m), get(exact, m), m), 1e-4);

  farfold_stages_destroy(stages);
  farfold_m2l_destroy(m2l);
  farfold_interactions_destroy(lists);
  farfold_operators_destroy(operators);
  farfold_kernel_destroy(kernel);
  farfold_octree_destroy(tree);
}

void fmm_matches_the_direct_sum(void) {
  const farfold_points sources = farfold_points_f32(rounded(uniform(3 * n, 0, 1), 3 * n), n);
  const farfold_points targets = farfold_points_f32(rounded(uniform(3 * m, 0, 1), 3 * m), m);
  const farfold_inputs in =
      charges(farfold_in_f32(upload(rounded(uniform(n, -1, 1), n), n * sizeof(float)), n));
  farfold_outputs out[2];
  for (int i = 0; i < 2; ++i) {
    float* values = upload(zeros(4 * m * sizeof(float)), 4 * m * sizeof(float));
    out[i] = potential(farfold_out_f32(values, m));
    out[i].gradient = farfold_out_f32(values + m, 3 * m);
  }
  farfold_kernel* kernel;
  OK(farfold_kernel_yukawa(1, &kernel));
  farfold_fmm* fmm = solver(FARFOLD_F32, kernel);
  OK(farfold_fmm_set_points(fmm, sources, NULL, stream));
  OK(farfold_fmm_set_targets(fmm, targets, stream));
  OK(farfold_fmm_apply(fmm, &in, &out[0], stream, NULL));
  OK(farfold_direct_sum(device, kernel, sources, &targets, &in, &out[1], NULL));
  const double* fast = get_floats(out[0].potential.data, 4 * m);
  const double* exact = get_floats(out[1].potential.data, 4 * m);
  const double error = relative_error(fast, exact, m);
  const double gradient_error = relative_error(fast + m, exact + m, 3 * m);
  BELOW(error, 1e-3);
  BELOW(gradient_error, 1e-3);

  /* With every target sampled, the estimate is the error, but for the exact sums' rounding. */
  farfold_error_estimate estimate = FARFOLD_ERROR_ESTIMATE_INIT;
  OK(farfold_fmm_estimate_error(fmm, &in, &out[0], m, stream, &estimate));
  BELOW(fabs(estimate.potential - error), 1e-7);
  BELOW(fabs(estimate.gradient - gradient_error), 1e-7);

  int count = 0;
  farfold_level_report report = FARFOLD_LEVEL_REPORT_INIT;
  OK(farfold_fmm_level_count(fmm, &count));
  OK(farfold_fmm_level(fmm, count - 1, &report));
  EXPECT(report.level >= 2 && report.pairs > 0);
  farfold_fmm_destroy(fmm);
  farfold_kernel_destroy(kernel);
}

void fmm_splits_near_from_far(void) {
  const double* p = uniform(3 * n, 0, 1);
  const double* q = uniform(n, -1, 1);
  farfold_kernel* kernel = laplace();
  farfold_fmm* fmm = solver(FARFOLD_F64, kernel);
  OK(farfold_fmm_set_points(fmm, farfold_points_f64(put(p, 3 * n), n), NULL, stream));
  const farfold_inputs in = charges(farfold_in_f64(put(q, n), n));
  const farfold_outputs whole = potential(farfold_out_f64(room(n), n));
  const farfold_outputs part = potential(farfold_out_f64(room(n), n));
  farfold_fmm_apply_options options = FARFOLD_FMM_APPLY_OPTIONS_INIT;
  options.far_field_only = 1;
  OK(farfold_fmm_apply(fmm, &in, &whole, stream, NULL));
  OK(farfold_fmm_apply(fmm, &in, &part, stream, &options));

  int64_t count = 0;
  OK(farfold_fmm_near_pair_count(fmm, stream, &count));
  EXPECT(count > n && count < n * n);
  const farfold_out rows = farfold_out_i64((int64_t*)room(n + 1), n + 1);
  const farfold_out narrow = farfold_out_i32((int32_t*)room(count), count);
  const farfold_out wide = farfold_out_i64((int64_t*)room(count), count);
  OK(farfold_fmm_near_pairs(fmm, rows, narrow, stream));
  OK(farfold_fmm_near_pairs(fmm, rows, wide, stream));
  const int64_t* offsets = download(rows.data, (n + 1) * sizeof(int64_t));
  const int32_t* columns = download(narrow.data, count * sizeof(int32_t));
  const int64_t* wide_columns = download(wide.data, count * sizeof(int64_t));
  double* u = get(part.potential.data, n);
  for (int i = 0; i < n; ++i) {
    for (int64_t k = offsets[i]; k < offsets[i + 1]; ++k) {
      const int j = columns[k];
      const double r[3] = {p[3 * i] - p[3 * j], p[3 * i + 1] - p[3 * j + 1],
                           p[3 * i + 2] - p[3 * j + 2]};
      EXPECT(wide_columns[k] == j);
      if (j != i) u[i] += q[j] / sqrt(dot(r, r, 3));
    }
  }
  BELOW(relative_error(u, get(whole.potential.data, n), n), 1e-12);
  farfold_fmm_destroy(fmm);
  farfold_kernel_destroy(kernel);
}

/* On CUDA, where a callback is refused, only the two sets of points break the symmetry. */
void fmm_transposes(void) {
  farfold_kernel* kernel = skewed_kernel();
  farfold_fmm* fmm;
  if (on_cuda) {
    FAILS(farfold_fmm_create(FARFOLD_F64, device, kernel, NULL, &fmm), FARFOLD_UNSUPPORTED,
          "skewed");
    farfold_kernel_destroy(kernel);
    kernel = laplace();
  }
  farfold_fmm* first = solver(FARFOLD_F64, kernel);
  const farfold_points targets = farfold_points_f64(uniform(3 * m, 0, 1), m);
  OK(farfold_fmm_set_points(first, farfold_points_f64(uniform(3 * n, 0, 1), n), &targets, stream));
  OK(farfold_fmm_linear(first, stream, &fmm));
  farfold_fmm_destroy(first);
  farfold_kernel_destroy(kernel);

  const double* x = uniform(n, -1, 1);
  const double* y = uniform(m, -1, 1);
  const farfold_inputs in_x = charges(farfold_in_f64(put(x, n), n));
  const farfold_inputs in_y = charges(farfold_in_f64(put(y, m), m));
  farfold_outputs ax = potential(farfold_out_f64(room(m), m));
  const farfold_outputs aty = potential(farfold_out_f64(room(n), n));
  OK(farfold_fmm_apply(fmm, &in_x, &ax, stream, NULL));
  OK(farfold_fmm_apply_transposed(fmm, &in_y, &aty, stream, NULL));
  BELOW(adjoint_gap(x, get(ax.potential.data, m), y, get(aty.potential.data, n), n, m), 1e-12);
  if (!on_cuda) {
    ax.gradient = farfold_out_f64(room(3 * m), 3 * m);
    FAILS(farfold_fmm_apply(fmm, &in_x, &ax, stream, NULL), FARFOLD_UNSUPPORTED, "gradient");
  }
  farfold_fmm_destroy(fmm);
}

/* Rock salt in a periodic box, whose forces vanish. */
void fmm_measures_its_error(void) {
  enum { side = 4, ions = side * side * side };
  double points[3 * ions];
  double q[ions];
  for (int i = 0; i < ions; ++i) {
    const int place[3] = {i / (side * side), i / side % side, i % side};
    for (int axis = 0; axis < 3; ++axis) points[3 * i + axis] = place[axis];
    q[i] = (place[0] + place[1] + place[2]) % 2 == 0 ? 1 : -1;
  }
  farfold_kernel* kernel = laplace();
  farfold_fmm_options options = FARFOLD_FMM_OPTIONS_INIT;
  farfold_direct_sum_options box = FARFOLD_DIRECT_SUM_OPTIONS_INIT;
  for (int axis = 0; axis < 3; ++axis) options.period[axis] = box.period[axis] = side;
  box.stream = stream;
  const farfold_inputs in = charges(farfold_in_f64(put(q, ions), ions));
  const farfold_outputs out = potential(farfold_out_f64(room(ions), ions));
  OK(farfold_direct_sum(device, kernel, farfold_points_f64(points, ions), NULL, &in, &out, &box));
  const double* exact = get(out.potential.data, ions);
  BELOW(fabs(exact[0] + 1.747564594633), 1e-11);

  farfold_fmm* fmm;
  farfold_fmm_apply_options unchecked = FARFOLD_FMM_APPLY_OPTIONS_INIT;
  unchecked.skip_check = 1;
  farfold_error_estimate error = FARFOLD_ERROR_ESTIMATE_INIT;
  int measured = -1;
  OK(farfold_fmm_create(FARFOLD_F64, device, kernel, &options, &fmm));
  OK(farfold_fmm_set_points(fmm, farfold_points_f64(points, ions), NULL, stream));
  OK(farfold_fmm_apply(fmm, &in, &out, stream, &unchecked));
  OK(farfold_fmm_measured_error(fmm, &error, &measured));
  EXPECT(measured == 0);
  OK(farfold_fmm_apply(fmm, &in, &out, stream, NULL));
  OK(farfold_fmm_measured_error(fmm, &error, &measured));
  EXPECT(measured == 1);
  const double true_error = relative_error(get(out.potential.data, ions), exact, ions);
  BELOW(true_error, 1e-4);
  BELOW(fabs(error.potential - true_error), 2e-6);
  REFUSED(farfold_fmm_measured_error(fmm, &error, NULL), "measured");
  farfold_fmm_destroy(fmm);
  farfold_kernel_destroy(kernel);
}
