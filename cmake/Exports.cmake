# The linker's version script for the shared library. It holds mangled patterns, because only these
# tell a class's methods, which are in lower case, from the members of its private nested classes.
block(PROPAGATE farfold_exports)
  set(classes Device Error Formula Interactions Kernel Octree Operators)
  set(class_templates Fmm M2L Stages)
  set(functions cells_from_centres chebyshev_nodes direct_sum to_string trace_kernel
                trace_radial_kernel evaluate cache_bytes cache_limit clear_cache set_cache_limit)
  # Those that public templates call.
  set(detail_functions make_distributed_plan make_distributed_fmm make_mpi_ranks traffic_of with_code
                       InterruptHook)
  # Those that the MPI library calls.
  list(APPEND detail_functions agree)
  # The one that the library of FMM3D's entry points calls.
  list(APPEND detail_functions evaluate)
  set(c_functions checked_struct_size record_exception)
  # The caller catches the one, and derives from the other.
  set(polymorphic Allocator Error)

  foreach(kind classes class_templates functions detail_functions c_functions polymorphic)
    set(mangled)
    foreach(name IN LISTS ${kind})
      string(LENGTH ${name} length)
      list(APPEND mangled ${length}${name})
    endforeach()
    set(${kind} ${mangled})
  endforeach()
  list(TRANSFORM class_templates APPEND "I[fd]E")

  set(patterns farfold_*)
  foreach(class IN LISTS classes class_templates)
    # Constructors, destructors and operators, then methods by the length of their names.
    foreach(member "[CDa-z]*" "[1-9][a-z]*" "[1-9][0-9][a-z]*")
      list(APPEND patterns _ZN7farfold${class}${member} _ZNK7farfold${class}${member})
    endforeach()
  endforeach()
  list(TRANSFORM detail_functions PREPEND 6detail)
  list(TRANSFORM c_functions PREPEND 1c)
  foreach(function IN LISTS functions detail_functions c_functions)
    list(APPEND patterns _ZN7farfold${function}*)
  endforeach()
  list(APPEND polymorphic 6detail13InterruptHook)  # the base of ProgressHook
  foreach(class IN LISTS polymorphic)
    list(APPEND patterns "_ZT[ISV]N7farfold${class}E")
  endforeach()

  list(JOIN patterns ";\n    " patterns)
  set(farfold_exports ${PROJECT_BINARY_DIR}/exports.map)
  file(CONFIGURE OUTPUT ${farfold_exports} @ONLY
       CONTENT "{\n  global:\n    @patterns@;\n  local: *;\n};\n")
endblock()
