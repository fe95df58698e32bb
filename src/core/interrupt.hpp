#pragma once

namespace farfold::detail {

/// Long work calls this at least a few times a second, where it may be left by an exception.
void check_interrupt();

}  // namespace farfold::detail
