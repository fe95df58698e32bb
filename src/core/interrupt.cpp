#include "core/interrupt.hpp"

namespace farfold::detail {

void check_interrupt() {}

}  // namespace farfold::detail
