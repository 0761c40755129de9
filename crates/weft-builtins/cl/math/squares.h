// Sums of squares that overflow, or lose bits to underflow, are taken again at another scale.

#pragma once

#include "math/scalar.h"

#define RESCUE BY_PRECISION(0x1p100, 0x1p600)

HELPER bool is_safe_sum(S sum) { return is_finite_from(sum, SMALLEST_NORMAL * WHOLE); }
HELPER S rescue_scale(S sum) { return sum < 1 ? RESCUE : 1 / RESCUE; }
HELPER S inverse_rescue_scale(S sum) { return sum < 1 ? 1 / RESCUE : RESCUE; }
