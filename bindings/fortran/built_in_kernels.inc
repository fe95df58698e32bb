! An entry for each built-in kernel. Its parameters are real64 unless it gives their type. Helmholtz
! takes a real or a complex one, and is in kernel.F90.
#define KERNEL laplace
#include "kernel.inc"

#define KERNEL yukawa
#define PARAMETERS kappa
#include "kernel.inc"

#define KERNEL gaussian
#define PARAMETERS sigma
#include "kernel.inc"

#define KERNEL plummer
#define PARAMETERS epsilon
#include "kernel.inc"

#define KERNEL stokeslet
#include "kernel.inc"

#define KERNEL stresslet
#include "kernel.inc"

#define KERNEL biot_savart
#define PARAMETERS sigma
#include "kernel.inc"

#define KERNEL matern
#define PARAMETERS nu, length
#include "kernel.inc"

#define KERNEL multiquadric
#define PARAMETERS c
#include "kernel.inc"

#define KERNEL polyharmonic
#define PARAMETERS k
#define PARAMETER_TYPE integer
#include "kernel.inc"
