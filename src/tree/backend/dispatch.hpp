#pragma once

/// The copy of a function from tree/portable that serves `device`.
#if FARFOLD_WITH_CUDA
#define FARFOLD_FOR_DEVICE(device, function) \
  ((device).is_cuda() ? ::farfold::detail::on_cuda::function : ::farfold::detail::on_cpu::function)
#else
#define FARFOLD_FOR_DEVICE(device, function) ::farfold::detail::on_cpu::function
#endif
