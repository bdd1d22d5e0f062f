// Devices and contexts.
#include <array>
#include <cstdlib>
#include <cstring>

#include "tests/preload/stand_in/stand_in.h"

namespace stand_in {
namespace {

struct Primary {
  CUcontext context = new CUctx_st();
  int references = 0;
};

std::array<Primary, kMostDevices> primaries;
uint64_t last_id = 0;
// These have no destructor, so that they work after `main`.
thread_local std::array<CUcontext, 16> stack{};
thread_local size_t top = 0;

void End(CUcontext context) {
  Await(context->work);
  EndCapturesOf(context);
  FreeMemoryOf(context);
  *context = {.device = context->device};
}

CUresult Create(CUcontext* context, unsigned flags, CUdevice device) {
  stack.at(++top) = *context = new CUctx_st{device, ++last_id, flags};
  return CUDA_SUCCESS;
}

}  // namespace

int DeviceCount() { return std::getenv("STAND_IN_DEVICES") != nullptr ? kMostDevices : 1; }

CUcontext Current() { return stack[top]; }

CUresult CheckContext() {
  if (Current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return Current()->id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : Current()->sticky;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h's names are terse.
STAND_IN(cuInit, 2000, (unsigned), {});
STAND_IN(cuDriverGetVersion, 2020, (int* version), { *version = 13000; });
STAND_IN(cuGetErrorString, 6000, (CUresult, const char** text), { *text = "an error"; });
STAND_IN(cuDeviceGetCount, 2000, (int* count), { *count = DeviceCount(); });
STAND_IN(cuDeviceGetName, 2000, (char* name, int size, CUdevice),
         { std::strncpy(name, "Stand-in", size); });
STAND_IN(cuDeviceGetAttribute, 2000, (int* value, CUdevice_attribute, CUdevice), { *value = 1; });
STAND_IN(cuDeviceCanAccessPeer, 4000, (int* can, CUdevice, CUdevice), { *can = 1; });

STAND_IN(cuDeviceGetUuid_v2, 11040, (CUuuid * uuid, CUdevice device),
         { std::memset(uuid, 0xA0 + device, sizeof(*uuid)); });

STAND_IN(cuDeviceGet, 2000, (CUdevice * device, int ordinal), {
  if (ordinal >= DeviceCount()) return CUDA_ERROR_INVALID_DEVICE;
  *device = ordinal;
});

STAND_IN(cuDevicePrimaryCtxRetain, 7000, (CUcontext * context, CUdevice device), {
  Primary& primary = primaries.at(device);
  if (primary.context->id == 0) *primary.context = {device, ++last_id};
  ++primary.references;
  *context = primary.context;
});

STAND_IN(cuDevicePrimaryCtxRelease_v2, 11000, (CUdevice device), {
  Primary& primary = primaries.at(device);
  if (primary.references == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--primary.references == 0) End(primary.context);
});

STAND_IN(cuDevicePrimaryCtxReset_v2, 11000, (CUdevice device),
         { End(primaries.at(device).context); });

STAND_IN(cuDevicePrimaryCtxGetState, 7000, (CUdevice device, unsigned* flags, int* active), {
  *flags = 0;
  *active = primaries.at(device).context->id != 0 ? 1 : 0;
});

STAND_IN(cuCtxCreate_v2, 3020, (CUcontext * context, unsigned flags, CUdevice device),
         { return Create(context, flags, device); });
STAND_IN(cuCtxCreate_v4, 12050,
         (CUcontext * context, CUctxCreateParams*, unsigned flags, CUdevice device),
         { return Create(context, flags, device); });

STAND_IN(cuCtxDestroy_v2, 4000, (CUcontext context), {
  End(context);
  if (Current() != context) return CUDA_SUCCESS;
  stack[top] = nullptr;
  if (top != 0) --top;
});

STAND_IN(cuCtxGetCurrent, 4000, (CUcontext * context), { *context = Current(); });
STAND_IN(cuCtxSetCurrent, 4000, (CUcontext context), { stack[top] = context; });
STAND_IN(cuCtxPushCurrent_v2, 4000, (CUcontext context), { stack.at(++top) = context; });
STAND_IN(cuCtxPopCurrent_v2, 4000, (CUcontext * context), { *context = stack.at(top--); });
STAND_IN(cuCtxGetFlags, 7000, (unsigned* flags), { *flags = Current()->flags; });
STAND_IN(cuCtxSetFlags, 12010, (unsigned flags), { Current()->flags = flags; });

STAND_IN(cuCtxGetDevice, 2000, (CUdevice * device), {
  if (Current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *device = Current()->device;
});

STAND_IN(cuCtxGetId, 12000, (CUcontext context, unsigned long long* id), {
  if (context->id == 0) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  *id = context->id;
});

STAND_IN(cuCtxEnablePeerAccess, 4000, (CUcontext peer, unsigned), {
  if (!Current()->reaches.insert(peer).second) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
});

STAND_IN(cuCtxDisablePeerAccess, 4000, (CUcontext peer), { Current()->reaches.erase(peer); });
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace stand_in
