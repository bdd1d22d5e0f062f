/* tarn.h is plain C99, and libtarn.so has every function that it declares in this stream mode. */
#include <stdio.h>
#include <string.h>

#include "tarn/adapter.h"
#include "tarn/tarn.h"
#include "tarn/tensors.h"

#if __STDC_VERSION__ != 199901L
#error "This file must be compiled as C99."
#endif

typedef void (*Function)(void);

/* Volatile, so that the linker has to find each. */
static const volatile Function kFunctions[] = {
#include "tests/api/functions.inc"
};

int main(void) {
  for (size_t i = 0; i < sizeof kFunctions / sizeof *kFunctions; ++i) {
    if (kFunctions[i] == NULL) return 1;
  }
  const cudaError_t code = tarnConfigure("colour=red");
  if (code != cudaErrorInvalidValue || strstr(tarnGetLastErrorMessage(), "colour") == NULL) {
    fprintf(stderr, "An unknown option gave code %d: %s\n", (int)code, tarnGetLastErrorMessage());
    return 1;
  }
  return 0;
}
