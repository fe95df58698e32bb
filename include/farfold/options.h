/* Every option of every language: a table for each struct, and in it a row for each option.
 *
 *   OPTION(kind, name, default)
 *
 * Rows are only ever added at the end of a struct's table, and never to a group that tables share:
 * their order is the layout in C, and that of designated initializers in C++.
 *
 *   kind            in C++                        in C
 *   real            double                        double
 *   int, int64      int, std::int64_t             int64_t
 *   flag            bool                          int64_t, where all but 0 is true
 *   skippable       bool                          int64_t skip_NAME, its opposite
 *   optional_int    std::optional<int>            int64_t, with 0 for none
 *   optional_int64  std::optional<std::int64_t>   likewise
 *   triple          std::array<double, 3>         double[3]
 *   lengths         Period                        double[3]
 *   vectors         part of that Period           double NAME_vectors[9]
 *   method          Method                        int64_t
 *   stream          Stream                        farfold_stream
 *   device          std::optional<Device>         const farfold_device*, with NULL for none
 *   cpp_only        the third column, left empty  nothing */

#ifndef FARFOLD_OPTIONS_H
#define FARFOLD_OPTIONS_H

/* NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): this is C */
enum {
  FARFOLD_METHOD_AUTOMATIC = 0,
  FARFOLD_METHOD_REFERENCE = 1,
  FARFOLD_METHOD_GEMV = 2,
  FARFOLD_METHOD_GEMV_BATCHED = 3,
  FARFOLD_METHOD_GEMM = 4,
  FARFOLD_METHOD_FOLDED = 5
};

/* ---- Groups that tables share ---- */
#define FARFOLD_PLAN_OPTIONS(OPTION)                                                           \
  /* Lets the weak modes run in a shorter format where the tolerance has room for it. */       \
  OPTION(flag, reduced_precision, 1)                                                           \
  /* On CUDA, every call takes host arrays, passes them through the device, and waits. The CPU \
   * ignores this. */                                                                          \
  OPTION(flag, host_arrays, 0)

#define FARFOLD_PERIODIC_OPTIONS(OPTION)                                                     \
  /* The lengths or the lattice vectors after which space repeats. 0 leaves an axis open. */ \
  OPTION(lengths, period, 0)                                                                 \
  /* With three periods, lets a uniform background cancel a net charge that is otherwise     \
   * refused. */                                                                             \
  OPTION(flag, neutralise, 0)

/* ---- The tables ---- */
#define FARFOLD_OPERATOR_OPTIONS(OPTION)                                                       \
  /* Nodes an axis, from 2 to 18. */                                                           \
  OPTION(int, order, 6)                                                                        \
  /* The relative L2 error of M2L against the dense operators of the same order, on multipoles \
   * made from charges. */                                                                     \
  OPTION(real, tolerance, 1e-4)

#define FARFOLD_INTERACTION_OPTIONS(OPTION)                                                        \
  /* Where the lists are built and kept; by default, where the (target) cells are. */              \
  OPTION(device, device, none)                                                                     \
  /* Device inputs are read in this stream's order. */                                             \
  OPTION(stream, stream, none)                                                                     \
  /* For `from_cells`: the lengths after which space repeats, in root widths, with 0 along an open \
   * axis. Each is at most 1, and a whole number of the coarsest cells. Those cells act on each    \
   * other through all images that are not adjacent, and the lists of finer cells wrap around. */  \
  OPTION(triple, period, 0)

#define FARFOLD_OCTREE_OPTIONS(OPTION)                                                             \
  /* A cell with more points than this is split, unless they all share one cell of `max_level`. */ \
  OPTION(int64, leaf_size, 32)                                                                     \
  /* Where the tree is built and kept; by default, where the points are. */                        \
  OPTION(cpp_only, device, std::optional<Device>)                                                  \
  /* Device inputs are read in this stream's order. */                                             \
  OPTION(stream, stream, none)

#define FARFOLD_M2L_OPTIONS(OPTION)                \
  OPTION(method, method, FARFOLD_METHOD_AUTOMATIC) \
  FARFOLD_PLAN_OPTIONS(OPTION)

#define FARFOLD_M2L_APPLY_OPTIONS(OPTION)                                                     \
  /* Multiplies the far field. */                                                             \
  OPTION(real, scale, 1)                                                                      \
  /* Sets the locals, without reading them, where the default adds to them. */                \
  OPTION(flag, overwrite, 0)                                                                  \
  /* Lets the first product for a set of lists measure its error, which waits, and refine the \
   * rank. */                                                                                 \
  OPTION(skippable, check, 1)

#define FARFOLD_DISTRIBUTED_M2L_OPTIONS(OPTION)                                                \
  OPTION(method, method, FARFOLD_METHOD_AUTOMATIC)                                             \
  FARFOLD_PLAN_OPTIONS(OPTION)                                                                 \
  /* As for the lists, in root widths, and for the cells of all ranks together. */             \
  OPTION(triple, period, 0)                                                                    \
  /* Hands device memory to an MPI that says it takes it. Otherwise ghosts pass through pinned \
   * host memory. */                                                                           \
  OPTION(flag, cuda_aware, 1)

/* C orders this struct differently: the rows of FIRST, then those of SECOND, then the others. */
#define FARFOLD_FMM_ROWS(FIRST, SECOND, OPTION, IN_C)                                              \
  /* Bounds the relative L2 error of each field and right-hand side (docs/accuracy.md). */         \
  FIRST(real, tolerance, 1e-4)                                                                     \
  /* Makes the plan's first guess for gradients, which suits calls that are not checked. */        \
  SECOND(flag, derivatives, 0)                                                                     \
  /* Drops the i = j term of a regular kernel. Needs sources that are their own targets. */        \
  SECOND(flag, exclude_self, 0)                                                                    \
  /* Pairs at most this far apart are always near. */                                              \
  FIRST(real, near_radius, 0)                                                                      \
  FARFOLD_PLAN_OPTIONS(SECOND)                                                                     \
  FARFOLD_PERIODIC_OPTIONS(OPTION)                                                                 \
  /* How many an `apply` mostly takes. Any number works, but the tree is balanced for this one. */ \
  OPTION(int, right_hand_sides, 1)                                                                 \
  /* These follow from the tolerance and the device. With an order or a rank of its own, the       \
   * caller answers for the error. */                                                              \
  SECOND(optional_int, order, none)                                                                \
  SECOND(optional_int, rank, none)                                                                 \
  SECOND(optional_int64, leaf_size, none)                                                          \
  /* Lattice vectors, one after the other, in place of the lengths. */                             \
  IN_C(vectors, period, 0)

#define FARFOLD_FMM_APPLY_OPTIONS(OPTION)                                                   \
  /* Leaves out the near pairs. */                                                          \
  OPTION(flag, far_field_only, 0)                                                           \
  /* If set, `apply` waits after each stage, and adds the times here. */                    \
  OPTION(cpp_only, seconds, StageSeconds*)                                                  \
  /* Measures the error, and refines the plan until the tolerance holds. That waits for the \
   * stream. A call that a graph captures is never checked. */                              \
  OPTION(skippable, check, 1)

#define FARFOLD_DIRECT_SUM_ROWS(OPTION, IN_C) \
  /* As for the FMM. */                       \
  OPTION(flag, exclude_self, 0)               \
  OPTION(stream, stream, none)                \
  FARFOLD_PERIODIC_OPTIONS(OPTION)            \
  IN_C(vectors, period, 0)

/* ---- From a table to C. The macros of this file are not for programs. ---- */
#define FARFOLD_NOTHING(...)
#define FARFOLD_FMM_OPTIONS(OPTION) FARFOLD_FMM_ROWS(OPTION, OPTION, OPTION, FARFOLD_NOTHING)
#define FARFOLD_FMM_OPTIONS_IN_C(OPTION)                                      \
  FARFOLD_FMM_ROWS(OPTION, FARFOLD_NOTHING, FARFOLD_NOTHING, FARFOLD_NOTHING) \
  FARFOLD_FMM_ROWS(FARFOLD_NOTHING, OPTION, FARFOLD_NOTHING, FARFOLD_NOTHING) \
  FARFOLD_FMM_ROWS(FARFOLD_NOTHING, FARFOLD_NOTHING, OPTION, OPTION)
#define FARFOLD_DIRECT_SUM_OPTIONS(OPTION) FARFOLD_DIRECT_SUM_ROWS(OPTION, FARFOLD_NOTHING)
#define FARFOLD_DIRECT_SUM_OPTIONS_IN_C(OPTION) FARFOLD_DIRECT_SUM_ROWS(OPTION, OPTION)

/* Each kind becomes USE(option, type, field, extent, default). */
#define FARFOLD_C_real(USE, name, value) USE(name, double, name, , value)
#define FARFOLD_C_int(USE, name, value) USE(name, int64_t, name, , value)
#define FARFOLD_C_int64 FARFOLD_C_int
#define FARFOLD_C_flag FARFOLD_C_int
#define FARFOLD_C_skippable(USE, name, value) USE(name, int64_t, skip_##name, , !value)
#define FARFOLD_C_optional_int(USE, name, none) USE(name, int64_t, name, , 0)
#define FARFOLD_C_optional_int64 FARFOLD_C_optional_int
#define FARFOLD_C_triple(USE, name, value) USE(name, double, name, [3], {value, value, value})
#define FARFOLD_C_lengths FARFOLD_C_triple
#define FARFOLD_C_vectors(USE, name, value) USE(name, double, name##_vectors, [9], {value})
#define FARFOLD_C_method FARFOLD_C_int
#define FARFOLD_C_stream(USE, name, none) USE(name, farfold_stream, name, , NULL)
#define FARFOLD_C_device(USE, name, none) USE(name, const farfold_device*, name, , NULL)
#define FARFOLD_C_cpp_only FARFOLD_NOTHING

#define FARFOLD_AS_FIELD(option, type, field, extent, ...) type field extent;
#define FARFOLD_AS_DEFAULT(option, type, field, extent, ...) __VA_ARGS__,
#define FARFOLD_FIELD(kind, name, value) FARFOLD_C_##kind(FARFOLD_AS_FIELD, name, value)
#define FARFOLD_DEFAULT(kind, name, value) FARFOLD_C_##kind(FARFOLD_AS_DEFAULT, name, value)
#define FARFOLD_STRUCT(name, TABLE) \
  typedef struct name {             \
    size_t struct_size;             \
    TABLE(FARFOLD_FIELD)            \
  } name
#define FARFOLD_INIT(name, TABLE) {sizeof(name), TABLE(FARFOLD_DEFAULT)}
/* NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses) */

#endif
