! Fortran has no templates. A module writes its generic procedures once, in the file TEMPLATE, and
! each_type.inc includes that for every type of array. These macros name the instances.
#define SAME(text) text
#define JOIN(first,second) SAME(first)second
#define NAME(stem) JOIN(SAME(stem)_,TAG)

#define EACH_INTEGER(stem) JOIN(stem,_i32), JOIN(stem,_i64)
#define EACH_REAL(stem) JOIN(stem,_f32), JOIN(stem,_f64)
#define EACH_NUMBER(stem) EACH_REAL(stem), JOIN(stem,_c64), JOIN(stem,_c128)
#define EACH_EXPANSION(stem) EACH_NUMBER(stem), JOIN(stem,_pointers)
