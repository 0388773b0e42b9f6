/* See csr_core.h. */
#include "csr_core.h"
