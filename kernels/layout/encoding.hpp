#pragma once

// An installed path, kept for the programs that include it.

#include "kernels/formats/encoding.hpp"
