/* What the parts of Tarn's C API share. Programs include tarn/tarn.h. */
#ifndef TARN_COMMON_H_
#define TARN_COMMON_H_

/* NOLINTBEGIN: the names and idioms here are C's and CUDA's. */

#include <driver_types.h>
#include <stddef.h>
#include <stdint.h>

#define TARN_API __attribute__((visibility("default")))

/* Wherever a pool is taken, null is the default pool of the stream's device or, where there is no
 * stream, of the current device. tarnFree and tarnFreeAsync take blocks of any pool. */
typedef struct tarnPool_st* tarnPool_t;

/* NOLINTEND */

#endif /* TARN_COMMON_H_ */
