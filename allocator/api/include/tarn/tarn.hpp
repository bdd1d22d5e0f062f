// Tarn's C++ API: header-only over tarn.h, for C++17 and later. It needs no CUDA runtime library.
#ifndef TARN_TARN_HPP_
#define TARN_TARN_HPP_

// IWYU pragma: begin_exports
#include "tarn/buffer.hpp"
#include "tarn/device_allocator.hpp"
#include "tarn/error.hpp"
#include "tarn/pool.hpp"
#include "tarn/profile.hpp"
#include "tarn/stream.hpp"
#include "tarn/tarn.h"
// IWYU pragma: end_exports

#endif  // TARN_TARN_HPP_
