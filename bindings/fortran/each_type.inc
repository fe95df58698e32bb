! Includes TEMPLATE for each type: ELEMENT in Fortran, and TAG in C. The template picks the
! families that it serves.
#define INTEGERS
#define ELEMENT integer(int32)
#define TAG i32
#include TEMPLATE
#undef ELEMENT
#undef TAG
#define ELEMENT integer(int64)
#define TAG i64
#include TEMPLATE
#undef ELEMENT
#undef TAG
#undef INTEGERS

#define REALS
#define ELEMENT real(real32)
#define TAG f32
#include TEMPLATE
#undef ELEMENT
#undef TAG
#define ELEMENT real(real64)
#define TAG f64
#include TEMPLATE
#undef ELEMENT
#undef TAG
#undef REALS

#define COMPLEXES
#define ELEMENT complex(real32)
#define TAG c64
#include TEMPLATE
#undef ELEMENT
#undef TAG
#define ELEMENT complex(real64)
#define TAG c128
#include TEMPLATE
#undef ELEMENT
#undef TAG
#undef COMPLEXES

#define POINTERS
#define ELEMENT type(c_ptr)
#define TAG pointers
#include TEMPLATE
#undef ELEMENT
#undef TAG
#undef POINTERS
