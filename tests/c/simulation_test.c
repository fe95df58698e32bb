#include <math.h>

#include "support.h"

enum { n = 200 };

static const farfold_in none = {NULL, 0, 0, 0};

static farfold_fmm* solver(const farfold_kernel* kernel, const double* vectors) {
  farfold_fmm_options options = FARFOLD_FMM_OPTIONS_INIT;
  options.leaf_size = 16;
  for (int i = 0; i < 9 && vectors != NULL; ++i) options.period_vectors[i] = vectors[i];
  farfold_fmm* fmm;
  OK(farfold_fmm_create(FARFOLD_F64, device, kernel, &options, &fmm));
  return fmm;
}

static const double* potentials(farfold_fmm* fmm, const double* q, int count) {
  const farfold_inputs in = charges(farfold_in_f64(put(q, count), count));
  const farfold_outputs out = potential(farfold_out_f64(room(count), count));
  OK(farfold_fmm_apply(fmm, &in, &out, stream, NULL));
  return get(out.potential.data, count);
}

static double distance(const double* points, int i, int j) {
  const double *a = points + 3 * i, *b = points + 3 * j;
  return hypot(hypot(a[0] - b[0], a[1] - b[1]), a[2] - b[2]);
}

/* 1 / r, for a cubic spline of radius h. */
static double softened(double r, double h) {
  const double u = r / h;
  if (u >= 1) return 1 / r;
  if (u < 0.5) return (2.8 + u * u * (-16. / 3 + u * u * (9.6 - 6.4 * u))) / h;
  return (3.2 - 1 / (15 * u) + u * u * (-32. / 3 + u * (16 + u * (-9.6 + u * 32 / 15)))) / h;
}

/* Rock salt's primitive cell, sheared so that its transpose spans another lattice. */
void fmm_takes_lattice_vectors(void) {
  const double cell[9] = {0, 1, 1, 1, 0, 1, 2, 1, 1}, twice[9] = {0, 2, 2, 2, 0, 2, 4, 2, 2};
  const double ions[6] = {0, 0, 0, 1, 0, 0}, q[2] = {1, -1}, madelung = 1.747564594633;
  const farfold_inputs in = charges(farfold_in_f64(put(q, 2), 2));
  const farfold_outputs out = potential(farfold_out_f64(room(2), 2));
  farfold_kernel* kernel;
  OK(farfold_kernel_laplace(&kernel));
  farfold_direct_sum_options box = FARFOLD_DIRECT_SUM_OPTIONS_INIT;
  box.stream = stream;
  for (int i = 0; i < 9; ++i) box.period_vectors[i] = cell[i];
  OK(farfold_direct_sum(device, kernel, farfold_points_f64(ions, 2), NULL, &in, &out, &box));
  BELOW(fabs(get(out.potential.data, 2)[1] - madelung), 1e-11);
  box.period[0] = 1;
  REFUSED(farfold_direct_sum(device, kernel, farfold_points_f64(ions, 2), NULL, &in, &out, &box),
          "period and period_vectors");

  farfold_fmm* fmm = solver(kernel, cell);
  OK(farfold_fmm_set_points(fmm, farfold_points_f64(ions, 2), NULL, stream));
  REFUSED(farfold_fmm_set_period(fmm, farfold_in_f64(cell, 6)), "period has the size 6");
  REFUSED(farfold_fmm_set_period(fmm, farfold_in_f64(NULL, 9)), "period is null");
  REFUSED(farfold_fmm_set_period(fmm, farfold_in_f32(rounded(cell, 9), 9)), "period holds f32");
  REFUSED(farfold_fmm_set_period(fmm, farfold_in_f64((double[9]){1, 1, 0, 2, 2}, 9)), "period");
  BELOW(fabs(potentials(fmm, q, 2)[1] / madelung - 1), 1e-4);

  OK(farfold_fmm_set_period(fmm, farfold_in_f64(twice, 9)));
  REFUSED(farfold_fmm_apply(fmm, &in, &out, stream, NULL), "set_points");
  OK(farfold_fmm_set_points(fmm, farfold_points_f64((double[6]){2}, 2), NULL, stream));
  BELOW(fabs(potentials(fmm, q, 2)[1] * 2 / madelung - 1), 1e-4);

  /* A chain of alternating charges. */
  OK(farfold_fmm_set_period(fmm, farfold_in_f64((double[3]){2}, 3)));
  OK(farfold_fmm_set_points(fmm, farfold_points_f64(ions, 2), NULL, stream));
  BELOW(fabs(potentials(fmm, q, 2)[1] / log(4) - 1), 1e-4);
  farfold_fmm_destroy(fmm);
  farfold_kernel_destroy(kernel);
}

void fmm_softens(void) {
  const double *x = uniform(3 * n, 0, 1), *q = uniform(n, -1, 1);
  double* h = uniform(n, 0.05, 0.3);
  double each[n] = {0}, all[n] = {0};
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) {
      if (i != j) each[i] += q[j] * softened(distance(x, i, j), fmax(h[i], h[j]));
      all[i] += q[j] * softened(distance(x, i, j), 0.25);
    }
  }
  const farfold_points points = farfold_points_f64(x, n);
  farfold_kernel* kernel;
  OK(farfold_kernel_laplace(&kernel));
  farfold_fmm* fmm = solver(kernel, NULL);
  OK(farfold_fmm_set_points_softened(fmm, points, NULL, farfold_in_f64(put(h, n), n), stream));
  h[17] = -1;
  REFUSED(farfold_fmm_set_points_softened(fmm, points, NULL, farfold_in_f64(h, n), stream), "17");
  REFUSED(farfold_fmm_set_points_softened(fmm, points, NULL, farfold_in_f64(h, 5), stream), "5");
  REFUSED(farfold_fmm_set_points_softened(fmm, points, NULL, farfold_in_i32(NULL, n), stream),
          "radii has to be f32 or f64");
  BELOW(relative_error(potentials(fmm, q, n), each, n), 1e-4);

  /* A separate target feels the source at its own place. */
  const float radius = 0.25F;
  OK(farfold_fmm_set_points_softened(fmm, points, &points, farfold_in_f32(&radius, 1), stream));
  BELOW(relative_error(potentials(fmm, q, n), all, n), 1e-4);
  farfold_fmm_destroy(fmm);
  farfold_kernel_destroy(kernel);
}

/* Points 2k and 2k + 1 are a pair. */
void fmm_excludes(void) {
  const double *x = uniform(3 * n, 0, 1), *q = uniform(n, -1, 1), *scales = uniform(n / 2, 0, 1);
  int32_t from_zero[n];
  int64_t from_one[n];
  double whole[n] = {0}, halved[n], scaled[n];
  for (int i = 0; i < n; ++i) {
    from_zero[i] = i;
    from_one[i] = i + 1;
    for (int j = 0; j < n; ++j) whole[i] += i == j ? 0 : q[j] / distance(x, i, j);
    const double bond = q[i ^ 1] / distance(x, i, i ^ 1);
    halved[i] = whole[i] - bond / 2;
    scaled[i] = whole[i] - (1 - scales[i / 2]) * bond;
  }
  farfold_kernel* kernel;
  OK(farfold_kernel_laplace(&kernel));
  farfold_fmm* fmm = solver(kernel, NULL);
  OK(farfold_fmm_set_exclusions(fmm, farfold_in_i32(from_zero, n), 0, 0.5, none, stream));
  OK(farfold_fmm_set_points(fmm, farfold_points_f64(x, n), NULL, stream));
  BELOW(relative_error(potentials(fmm, q, n), halved, n), 1e-4);

  const farfold_in pairs = farfold_in_i64(upload(from_one, sizeof from_one), n);
  OK(farfold_fmm_set_exclusions(fmm, pairs, 1, 0, farfold_in_f64(scales, n / 2), stream));
  REFUSED(farfold_fmm_set_exclusions(fmm, pairs, 0, 0, none, stream), "200");
  REFUSED(farfold_fmm_set_exclusions(fmm, pairs, 2, 0, none, stream), "base is 2");
  REFUSED(farfold_fmm_set_exclusions(fmm, pairs, 1, 0, farfold_in_f64(scales, 7), stream), "7");
  REFUSED(farfold_fmm_set_exclusions(fmm, farfold_in_i32(from_zero, 3), 0, 0, none, stream),
          "pairs has 3 indices");
  REFUSED(farfold_fmm_set_exclusions(fmm, farfold_in_f64(x, 2), 0, 0, none, stream),
          "pairs holds f64");
  BELOW(relative_error(potentials(fmm, q, n), scaled, n), 1e-4);

  OK(farfold_fmm_set_exclusions(fmm, none, 0, 0, none, stream));
  BELOW(relative_error(potentials(fmm, q, n), whole, n), 1e-4);
  farfold_fmm_destroy(fmm);
  farfold_kernel_destroy(kernel);
}

/* That of 1 / |(x, 2y, 3z)| is not symmetric. */
void fmm_gives_the_virial(void) {
  const double *x = uniform(3 * n, 0, 1), *q = uniform(n, -1, 1);
  double exact[9] = {0};
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) {
      double r[3], stretched[3];
      for (int a = 0; a < 3; ++a) {
        r[a] = x[3 * i + a] - x[3 * j + a];
        stretched[a] = (a + 1) * r[a];
      }
      const double weight = q[i] * q[j] * pow(dot(stretched, stretched, 3), -1.5);
      for (int k = 0; k < 9; ++k) exact[k] += weight * r[k / 3] * (k % 3 + 1) * stretched[k % 3];
    }
  }
  farfold_kernel *isotropic, *kernel;
  OK(farfold_kernel_laplace(&isotropic));
  OK(farfold_kernel_with_anisotropy(isotropic, (double[9]){1, 0, 0, 0, 2, 0, 0, 0, 3}, &kernel));
  farfold_fmm* fmm = solver(kernel, NULL);
  OK(farfold_fmm_set_points(fmm, farfold_points_f64(x, n), NULL, stream));
  const farfold_inputs in = charges(farfold_in_f64(put(q, n), n));
  double on_host[9];
  OK(farfold_fmm_virial(fmm, in.charges, on_host, stream, NULL));
  BELOW(relative_error(on_host, exact, 9), 1e-4);
  REFUSED(farfold_fmm_virial(fmm, in.charges, NULL, stream, NULL), "virial is null");

  /* A program of release 0.1 has other bytes where the field now is. */
  farfold_outputs out = potential(farfold_out_f64(room(n), n));
  out.virial = farfold_out_f64(room(9), 9);
  out.struct_size = offsetof(farfold_outputs, virial);
  OK(farfold_fmm_apply(fmm, &in, &out, stream, NULL));
  EXPECT(get(out.virial.data, 9)[0] == 0);
  out.struct_size = sizeof out;
  OK(farfold_fmm_apply(fmm, &in, &out, stream, NULL));
  BELOW(relative_error(get(out.virial.data, 9), exact, 9), 1e-4);
  out.virial = farfold_out_f64(room(9), 9);
  OK(farfold_direct_sum(device, kernel, farfold_points_f64(x, n), NULL, &in, &out, NULL));
  BELOW(relative_error(get(out.virial.data, 9), exact, 9), 1e-11);
  out.virial.size = 6;
  REFUSED(farfold_fmm_apply(fmm, &in, &out, stream, NULL), "virial has the size 6");
  farfold_fmm_destroy(fmm);
  farfold_kernel_destroy(kernel);
  farfold_kernel_destroy(isotropic);
}
