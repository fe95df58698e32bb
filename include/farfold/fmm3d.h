/* What libfarfold_fmm3d has beside FMM3D's entry points, which FMM3D's own headers declare
 * (docs/switching.md). */

#ifndef FARFOLD_FMM3D_H
#define FARFOLD_FMM3D_H

#ifdef __cplusplus
extern "C" {
#endif

/* Why the last call of this thread failed, or "" if it did not. Valid until the next call. */
const char* farfold_fmm3d_message(void);

#ifdef __cplusplus
}
#endif

#endif
