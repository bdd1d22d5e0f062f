/* Stands in for the compiled backend, and leaves a mark that the stand-in for PyTorch reads. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((visibility("default"))) const char* tarnTorchInstall(const char** hidden,
                                                                    const char** libraries) {
  if (getenv("FAKE_REFUSAL") != NULL) return getenv("FAKE_REFUSAL");
  (void)hidden;
  (void)libraries;
  char process[16];
  (void)snprintf(process, sizeof process, "%d", getpid());
  setenv("FAKE_INSTALLED_IN", process, 1);
  return NULL;
}

__attribute__((visibility("default"))) void tarnTorchBeforeExit(void) {}
