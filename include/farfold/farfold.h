/* The C interface. Each call behaves as its namesake in the C++ headers does.
 *
 * A call that can fail returns a `farfold_status`. One that makes a handle writes it to its last
 * argument, or NULL after an error. Handles may be destroyed in any order, and destroying NULL does
 * nothing. No other pointer may be NULL, except options (for the defaults), streams, empty arrays,
 * and where a comment says so.
 *
 * A struct that starts with `struct_size` may gain fields at its end. Initialize it with its
 * `_INIT` macro, and a program keeps working with later libraries. farfold/options.h lists the
 * fields of each struct of options, and their defaults. */

#ifndef FARFOLD_FARFOLD_H
#define FARFOLD_FARFOLD_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, bugprone-macro-parentheses): this is C */
#include <stddef.h>
#include <stdint.h>

#include "farfold/options.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */
typedef enum farfold_status {
  FARFOLD_SUCCESS = 0,
  FARFOLD_INVALID_ARGUMENT = 1,
  FARFOLD_WRONG_MEMORY = 2,
  FARFOLD_NOT_FINITE = 3,
  FARFOLD_UNSUPPORTED = 4,
  FARFOLD_UNREACHABLE_TOLERANCE = 5,
  FARFOLD_OUT_OF_MEMORY = 6,
  FARFOLD_NO_DEVICE = 7,
  FARFOLD_DEVICE_FAILURE = 8,
  FARFOLD_INTERNAL_ERROR = 100
} farfold_status;
/* The message of this thread's latest failed call, or "". Valid until its next one. */
const char* farfold_last_error(void);

/* ---- Arrays: borrowed, and tagged with the type of their elements ---- */
enum {
  FARFOLD_F32 = 1,
  FARFOLD_F64 = 2,
  FARFOLD_I32 = 3,
  FARFOLD_I64 = 4,
  FARFOLD_F32_POINTERS = 5,
  FARFOLD_F64_POINTERS = 6,
  FARFOLD_C64 = 7, /* two floats, the real part first; a complex kernel takes these */
  FARFOLD_C128 = 8 /* two doubles */
};

/* `size` and `stride` count elements of `type`, so a gradient has 3 a component. With a `stride`,
 * right-hand sides start that far apart, and `size` counts the gaps too. An array of all zeros is
 * one that is left out. */
typedef struct farfold_in {
  const void* data;
  int64_t size, stride;
  int32_t type;
} farfold_in;
typedef struct farfold_out {
  void* data;
  int64_t size, stride;
  int32_t type;
} farfold_out;

/* `count` points of `dimension` coordinates each: 3, or 2 where z is 0. */
typedef struct farfold_points {
  const void* data;
  int64_t count;
  int32_t dimension, type;
} farfold_points;

/* These make the three, so that the compiler checks the pointer: farfold_in_f64(data, size). */
#define FARFOLD_MAKER(Struct, suffix, Pointer, third, type)          \
  static inline Struct Struct##suffix(Pointer data, int64_t count) { \
    const Struct made = {data, count, third, type};                  \
    return made;                                                     \
  }
FARFOLD_MAKER(farfold_in, _f32, const float*, 0, FARFOLD_F32)
FARFOLD_MAKER(farfold_in, _f64, const double*, 0, FARFOLD_F64)
FARFOLD_MAKER(farfold_in, _i32, const int32_t*, 0, FARFOLD_I32)
FARFOLD_MAKER(farfold_in, _i64, const int64_t*, 0, FARFOLD_I64)
FARFOLD_MAKER(farfold_in, _f32_pointers, const float* const*, 0, FARFOLD_F32_POINTERS)
FARFOLD_MAKER(farfold_in, _f64_pointers, const double* const*, 0, FARFOLD_F64_POINTERS)
FARFOLD_MAKER(farfold_out, _f32, float*, 0, FARFOLD_F32)
FARFOLD_MAKER(farfold_out, _f64, double*, 0, FARFOLD_F64)
FARFOLD_MAKER(farfold_out, _i32, int32_t*, 0, FARFOLD_I32)
FARFOLD_MAKER(farfold_out, _i64, int64_t*, 0, FARFOLD_I64)
FARFOLD_MAKER(farfold_out, _f32_pointers, float**, 0, FARFOLD_F32_POINTERS)
FARFOLD_MAKER(farfold_out, _f64_pointers, double**, 0, FARFOLD_F64_POINTERS)
FARFOLD_MAKER(farfold_points, _f32, const float*, 3, FARFOLD_F32)
FARFOLD_MAKER(farfold_points, _f64, const double*, 3, FARFOLD_F64)
FARFOLD_MAKER(farfold_points, _2d_f32, const float*, 2, FARFOLD_F32)
FARFOLD_MAKER(farfold_points, _2d_f64, const double*, 2, FARFOLD_F64)
#if !defined(__cplusplus) && !defined(__STDC_NO_COMPLEX__)
FARFOLD_MAKER(farfold_in, _c64, const float _Complex*, 0, FARFOLD_C64)
FARFOLD_MAKER(farfold_in, _c128, const double _Complex*, 0, FARFOLD_C128)
FARFOLD_MAKER(farfold_out, _c64, float _Complex*, 0, FARFOLD_C64)
FARFOLD_MAKER(farfold_out, _c128, double _Complex*, 0, FARFOLD_C128)
#endif
#undef FARFOLD_MAKER

/* Either array may be left out. */
typedef struct farfold_inputs {
  size_t struct_size;
  farfold_in charges; /* [right-hand side][source][component] */
  farfold_in dipoles; /* [right-hand side][source][component][3] */
} farfold_inputs;
#define FARFOLD_INPUTS_INIT {sizeof(farfold_inputs), {NULL, 0, 0, 0}, {NULL, 0, 0, 0}}

/* An array that is left out is not computed. */
typedef struct farfold_outputs {
  size_t struct_size;
  farfold_out potential; /* [right-hand side][target][component] */
  farfold_out gradient;  /* [right-hand side][target][component][3] */
  farfold_out hessian;   /* [right-hand side][target][component][xx, yy, zz, xy, xz, yz] */
  farfold_out virial;    /* [right-hand side][a][b], for a strain that adds x[a] to x[b] */
} farfold_outputs;
#define FARFOLD_OUTPUTS_INIT \
  {sizeof(farfold_outputs), {NULL, 0, 0, 0}, {NULL, 0, 0, 0}, {NULL, 0, 0, 0}, {NULL, 0, 0, 0}}

/* ---- Options by name, for languages that cannot read this header ---- */
/* `type` names a struct, such as "farfold_fmm_options", and `options` has `room` bytes for it. */
farfold_status farfold_options_init(const char* type, void* options, size_t room);
/* `value` has the type and the size of the field. A pointer is one i64. */
farfold_status farfold_options_set(const char* type, void* options, const char* field,
                                   farfold_in value);

/* ---- Devices ---- */
typedef struct farfold_device farfold_device;
typedef struct CUstream_st* farfold_stream; /* a cudaStream_t */

/* `allocate` returns memory of the device, aligned to 64 bytes, or NULL. `user_data` must outlive
 * all that is made with the device. */
typedef struct farfold_allocator {
  size_t struct_size;
  void* (*allocate)(size_t bytes, void* user_data);
  void (*deallocate)(void* pointer, size_t bytes, void* user_data);
  void* user_data;
} farfold_allocator;
#define FARFOLD_ALLOCATOR_INIT {sizeof(farfold_allocator), NULL, NULL, NULL}

int farfold_cuda_count(void);
/* `allocator` may be NULL. */
farfold_status farfold_device_cpu(const farfold_allocator* allocator, farfold_device** device);
farfold_status farfold_device_cuda(int index, const farfold_allocator* allocator,
                                   farfold_device** device);
void farfold_device_destroy(farfold_device* device);

/* ---- Kernels: functions of r = target - source ---- */
typedef struct farfold_kernel farfold_kernel;
typedef double (*farfold_kernel_function)(double x, double y, double z, void* user_data);

enum { FARFOLD_PARITY_NONE = 0, FARFOLD_PARITY_EVEN = 1, FARFOLD_PARITY_ODD = 2 };

typedef struct farfold_kernel_traits {
  size_t struct_size;
  const char* name; /* copied; may be NULL */
  int64_t parity[3];
  int64_t has_homogeneity;
  double homogeneity;
  int64_t has_at_zero;
  double at_zero;
} farfold_kernel_traits;
#define FARFOLD_KERNEL_TRAITS_INIT {sizeof(farfold_kernel_traits), NULL, {0, 0, 0}, 0, 0, 0, 0}

farfold_status farfold_kernel_laplace(farfold_kernel** kernel);
farfold_status farfold_kernel_yukawa(double kappa, farfold_kernel** kernel);
farfold_status farfold_kernel_gaussian(double sigma, farfold_kernel** kernel);
farfold_status farfold_kernel_plummer(double epsilon, farfold_kernel** kernel);
farfold_status farfold_kernel_helmholtz(double k_real, double k_imaginary, farfold_kernel** kernel);
farfold_status farfold_kernel_stokeslet(farfold_kernel** kernel);
farfold_status farfold_kernel_stresslet(farfold_kernel** kernel);
farfold_status farfold_kernel_biot_savart(double sigma, farfold_kernel** kernel);
farfold_status farfold_kernel_matern(double nu, double length, farfold_kernel** kernel);
farfold_status farfold_kernel_multiquadric(double c, farfold_kernel** kernel);
farfold_status farfold_kernel_polyharmonic(int k, farfold_kernel** kernel);
/* `function` is called on the host, from several threads at once. It serves M2L on every device,
 * and sums of potentials on the CPU. `release` is called with `user_data` once, when the kernel and
 * all made from it are gone, or when this call fails. Those two and `traits` may be NULL. */
farfold_status farfold_kernel_from_function(farfold_kernel_function function, void* user_data,
                                            void (*release)(void* user_data),
                                            const farfold_kernel_traits* traits,
                                            farfold_kernel** kernel);
/* K(matrix * r), with `matrix` as [row][column]. */
farfold_status farfold_kernel_with_anisotropy(const farfold_kernel* kernel, const double matrix[9],
                                              farfold_kernel** anisotropic);
farfold_status farfold_kernel_source_components(const farfold_kernel* kernel, int* count);
farfold_status farfold_kernel_target_components(const farfold_kernel* kernel, int* count);
farfold_status farfold_kernel_is_complex(const farfold_kernel* kernel, int* is_complex);
/* `values` is [target component][source component], of f64 or c128, in host memory. */
farfold_status farfold_kernel_values(const farfold_kernel* kernel, double x, double y, double z,
                                     farfold_out values);
void farfold_kernel_destroy(farfold_kernel* kernel);

/* ---- Operators. All arrays are in host memory. ---- */
typedef struct farfold_operators farfold_operators;
typedef struct farfold_offset {
  int32_t x, y, z;
} farfold_offset;

FARFOLD_STRUCT(farfold_operator_options, FARFOLD_OPERATOR_OPTIONS);
#define FARFOLD_OPERATOR_OPTIONS_INIT \
  FARFOLD_INIT(farfold_operator_options, FARFOLD_OPERATOR_OPTIONS)

/* `nodes` has room for `order` values. */
farfold_status farfold_chebyshev_nodes(int order, double* nodes);

farfold_status farfold_operators_create(const farfold_kernel* kernel, double root_width,
                                        const farfold_operator_options* options,
                                        farfold_operators** operators);
/* `matrices` is [8][216][source node][target node], `offsets` [8][216] or empty, and `factors`
 * [level]. */
farfold_status farfold_operators_from_matrices(farfold_in matrices, const farfold_offset* offsets,
                                               int64_t offsets_size, const double* factors,
                                               int64_t factors_size,
                                               const farfold_operator_options* options,
                                               farfold_operators** operators);
farfold_status farfold_operators_nodes(const farfold_operators* operators, int64_t* nodes);
/* These two count reals an expansion, so a complex value is two. */
farfold_status farfold_operators_multipole_size(const farfold_operators* operators, int64_t* size);
farfold_status farfold_operators_local_size(const farfold_operators* operators, int64_t* size);
/* Writes one dense operator, [multipole_size][local_size]. */
farfold_status farfold_operators_matrix(const farfold_operators* operators, int level,
                                        farfold_offset offset, double* matrix, int64_t size);
void farfold_operators_destroy(farfold_operators* operators);

/* ---- Cells and lists ---- */
typedef struct farfold_interactions farfold_interactions;
typedef struct farfold_cell {
  int64_t level, x, y, z;
} farfold_cell;
typedef struct farfold_cells {
  const farfold_cell* data;
  int64_t count;
} farfold_cells;

/* `cells` has room for one a centre. All arrays are in host memory. */
farfold_status farfold_cells_from_centres(farfold_points centres, farfold_in widths,
                                          const double origin[3], double root_width,
                                          farfold_cell* cells);

FARFOLD_STRUCT(farfold_interaction_options, FARFOLD_INTERACTION_OPTIONS);
#define FARFOLD_INTERACTION_OPTIONS_INIT \
  FARFOLD_INIT(farfold_interaction_options, FARFOLD_INTERACTION_OPTIONS)

/* `cells` are the sources, and with NULL for `target_cells` the targets too. Indices start at
 * `base`, 0 or 1, and null is one less. */
farfold_status farfold_interactions_from_cells(farfold_cells cells,
                                               const farfold_cells* target_cells,
                                               const farfold_interaction_options* options,
                                               farfold_interactions** interactions);
farfold_status farfold_interactions_from_slots(farfold_cells cells,
                                               const farfold_cells* target_cells, farfold_in table,
                                               int base, const farfold_interaction_options* options,
                                               farfold_interactions** interactions);
farfold_status farfold_interactions_from_pairs(farfold_cells cells,
                                               const farfold_cells* target_cells,
                                               farfold_in targets, farfold_in sources, int base,
                                               const farfold_interaction_options* options,
                                               farfold_interactions** interactions);
farfold_status farfold_interactions_pair_count(const farfold_interactions* interactions,
                                               int64_t* count);
void farfold_interactions_destroy(farfold_interactions* interactions);

/* ---- Octree, built and kept on the host ---- */
typedef struct farfold_octree farfold_octree;

FARFOLD_STRUCT(farfold_octree_options, FARFOLD_OCTREE_OPTIONS);
#define FARFOLD_OCTREE_OPTIONS_INIT FARFOLD_INIT(farfold_octree_options, FARFOLD_OCTREE_OPTIONS)

typedef struct farfold_octree_node {
  int32_t first_point, point_count, first_child, child_count;
} farfold_octree_node;

/* The pointers are valid while the octree lives. */
typedef struct farfold_octree_arrays {
  size_t struct_size;
  double origin[3];
  double root_width;
  farfold_cells cells;
  const farfold_octree_node* nodes; /* one a cell */
  const int32_t* point_order;
} farfold_octree_arrays;
#define FARFOLD_OCTREE_ARRAYS_INIT \
  {sizeof(farfold_octree_arrays), {0, 0, 0}, 0, {NULL, 0}, NULL, NULL}

farfold_status farfold_octree_create(farfold_points points, const farfold_octree_options* options,
                                     farfold_octree** octree);
farfold_status farfold_octree_get_arrays(const farfold_octree* octree,
                                         farfold_octree_arrays* arrays);
void farfold_octree_destroy(farfold_octree* octree);

/* ---- M2L. A plan's `precision`, FARFOLD_F32 or FARFOLD_F64, is that of its arrays. ---- */
typedef struct farfold_m2l farfold_m2l;

FARFOLD_STRUCT(farfold_m2l_options, FARFOLD_M2L_OPTIONS);
#define FARFOLD_M2L_OPTIONS_INIT FARFOLD_INIT(farfold_m2l_options, FARFOLD_M2L_OPTIONS)

FARFOLD_STRUCT(farfold_m2l_apply_options, FARFOLD_M2L_APPLY_OPTIONS);
#define FARFOLD_M2L_APPLY_OPTIONS_INIT \
  FARFOLD_INIT(farfold_m2l_apply_options, FARFOLD_M2L_APPLY_OPTIONS)

/* For farfold/mpi.h. */
FARFOLD_STRUCT(farfold_distributed_m2l_options, FARFOLD_DISTRIBUTED_M2L_OPTIONS);
#define FARFOLD_DISTRIBUTED_M2L_OPTIONS_INIT \
  FARFOLD_INIT(farfold_distributed_m2l_options, FARFOLD_DISTRIBUTED_M2L_OPTIONS)

typedef struct farfold_level_report {
  size_t struct_size;
  int64_t level, cells, pairs, method, order, rank, full_precision_rank;
  const char* why_not_folded; /* valid until the plan's lists or points change */
} farfold_level_report;
#define FARFOLD_LEVEL_REPORT_INIT {sizeof(farfold_level_report), 0, 0, 0, 0, 0, 0, 0, NULL}

farfold_status farfold_m2l_create(int precision, const farfold_device* device,
                                  const farfold_operators* operators,
                                  const farfold_interactions* interactions,
                                  const farfold_m2l_options* options, farfold_m2l** m2l);
/* Both arrays hold values, [right-hand side][cell][component][node], or pointers to the first real
 * of each expansion, [right-hand side][cell]. */
farfold_status farfold_m2l_apply(farfold_m2l* m2l, farfold_in multipoles, farfold_out locals,
                                 farfold_stream stream, const farfold_m2l_apply_options* options);
farfold_status farfold_m2l_apply_transposed(farfold_m2l* m2l, farfold_in at_targets,
                                            farfold_out at_sources, farfold_stream stream,
                                            const farfold_m2l_apply_options* options);
farfold_status farfold_m2l_set_interactions(farfold_m2l* m2l,
                                            const farfold_interactions* interactions,
                                            farfold_stream stream);
/* There is a report for each level that has pairs, and `index` counts those from 0. */
farfold_status farfold_m2l_level_count(const farfold_m2l* m2l, int* count);
farfold_status farfold_m2l_level(const farfold_m2l* m2l, int index, farfold_level_report* report);
void farfold_m2l_destroy(farfold_m2l* m2l);

/* ---- The stages around M2L ---- */
typedef struct farfold_stages farfold_stages;

farfold_status farfold_stages_create(int precision, const farfold_device* device,
                                     const farfold_operators* operators, const double origin[3],
                                     farfold_cells cells, farfold_stages** stages);
farfold_status farfold_stages_set_points(farfold_stages* stages, farfold_points points,
                                         farfold_in cells, int base, farfold_stream stream);
farfold_status farfold_stages_p2m(farfold_stages* stages, const farfold_inputs* inputs,
                                  farfold_out multipoles, farfold_stream stream);
farfold_status farfold_stages_m2m(farfold_stages* stages, farfold_out multipoles,
                                  farfold_stream stream);
farfold_status farfold_stages_l2l(farfold_stages* stages, farfold_out locals,
                                  farfold_stream stream);
farfold_status farfold_stages_l2p(farfold_stages* stages, farfold_in locals,
                                  const farfold_outputs* outputs, farfold_stream stream);
void farfold_stages_destroy(farfold_stages* stages);

/* ---- The whole FMM. With NULL for `targets`, the sources are their own. ---- */
typedef struct farfold_fmm farfold_fmm;

FARFOLD_STRUCT(farfold_fmm_options, FARFOLD_FMM_OPTIONS_IN_C);
#define FARFOLD_FMM_OPTIONS_INIT FARFOLD_INIT(farfold_fmm_options, FARFOLD_FMM_OPTIONS_IN_C)

FARFOLD_STRUCT(farfold_fmm_apply_options, FARFOLD_FMM_APPLY_OPTIONS);
#define FARFOLD_FMM_APPLY_OPTIONS_INIT \
  FARFOLD_INIT(farfold_fmm_apply_options, FARFOLD_FMM_APPLY_OPTIONS)

typedef struct farfold_error_estimate {
  size_t struct_size;
  double potential, gradient, hessian;
} farfold_error_estimate;
#define FARFOLD_ERROR_ESTIMATE_INIT {sizeof(farfold_error_estimate), 0, 0, 0}

farfold_status farfold_fmm_create(int precision, const farfold_device* device,
                                  const farfold_kernel* kernel, const farfold_fmm_options* options,
                                  farfold_fmm** fmm);
farfold_status farfold_fmm_set_points(farfold_fmm* fmm, farfold_points sources,
                                      const farfold_points* targets, farfold_stream stream);
/* `radii` has one for each source, or one for all. */
farfold_status farfold_fmm_set_points_softened(farfold_fmm* fmm, farfold_points sources,
                                               const farfold_points* targets, farfold_in radii,
                                               farfold_stream stream);
/* `period` holds 3 lengths, or 3 lattice vectors one after the other, as f64 in host memory. */
farfold_status farfold_fmm_set_period(farfold_fmm* fmm, farfold_in period);
/* `pairs` is [pair][2], and its indices start at `base`, 0 or 1. `scales` has one for each pair.
 * If it is left out, all have `scale`. */
farfold_status farfold_fmm_set_exclusions(farfold_fmm* fmm, farfold_in pairs, int base,
                                          double scale, farfold_in scales, farfold_stream stream);
farfold_status farfold_fmm_set_targets(farfold_fmm* fmm, farfold_points targets,
                                       farfold_stream stream);
farfold_status farfold_fmm_apply(farfold_fmm* fmm, const farfold_inputs* inputs,
                                 const farfold_outputs* outputs, farfold_stream stream,
                                 const farfold_fmm_apply_options* options);
farfold_status farfold_fmm_apply_transposed(farfold_fmm* fmm, const farfold_inputs* inputs,
                                            const farfold_outputs* outputs, farfold_stream stream,
                                            const farfold_fmm_apply_options* options);
/* Fails with this message. In a plan across ranks (farfold/mpi.h), it takes the place of a
 * collective call that this rank cannot make, and the others' calls fail with it. */
farfold_status farfold_fmm_abandon(farfold_fmm* fmm, const char* why);
/* Of one right-hand side. `virial` is in host memory. */
farfold_status farfold_fmm_virial(farfold_fmm* fmm, farfold_in charges, double virial[9],
                                  farfold_stream stream, const farfold_fmm_apply_options* options);
farfold_status farfold_fmm_linear(const farfold_fmm* fmm, farfold_stream stream,
                                  farfold_fmm** linear);
/* What the last check found. `measured` is 0, and so are the errors, if there has been none. */
farfold_status farfold_fmm_measured_error(const farfold_fmm* fmm, farfold_error_estimate* estimate,
                                          int* measured);
farfold_status farfold_fmm_estimate_error(const farfold_fmm* fmm, const farfold_inputs* inputs,
                                          const farfold_outputs* results, int64_t samples,
                                          farfold_stream stream, farfold_error_estimate* estimate);
farfold_status farfold_fmm_near_pair_count(const farfold_fmm* fmm, farfold_stream stream,
                                           int64_t* count);
/* CSR, from 0. `row_offsets` is of 64-bit integers, and `columns` of either width. */
farfold_status farfold_fmm_near_pairs(const farfold_fmm* fmm, farfold_out row_offsets,
                                      farfold_out columns, farfold_stream stream);
farfold_status farfold_fmm_level_count(const farfold_fmm* fmm, int* count);
farfold_status farfold_fmm_level(const farfold_fmm* fmm, int index, farfold_level_report* report);
void farfold_fmm_destroy(farfold_fmm* fmm);

FARFOLD_STRUCT(farfold_direct_sum_options, FARFOLD_DIRECT_SUM_OPTIONS_IN_C);
#define FARFOLD_DIRECT_SUM_OPTIONS_INIT \
  FARFOLD_INIT(farfold_direct_sum_options, FARFOLD_DIRECT_SUM_OPTIONS_IN_C)

/* Inputs and outputs are of one type. */
farfold_status farfold_direct_sum(const farfold_device* device, const farfold_kernel* kernel,
                                  farfold_points sources, const farfold_points* targets,
                                  const farfold_inputs* inputs, const farfold_outputs* outputs,
                                  const farfold_direct_sum_options* options);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, bugprone-macro-parentheses) */

#endif
