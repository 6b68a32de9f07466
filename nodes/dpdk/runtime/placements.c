/* Which workers run an instance's blocks. */
#include "calls.h"
