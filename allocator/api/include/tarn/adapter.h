/* Tarn's C API for adapters: libraries that serve another allocator's interface from Tarn. It lets
 * them find what they need of a block here, rather than in a table of their own. */
#ifndef TARN_ADAPTER_H_
#define TARN_ADAPTER_H_

/* NOLINTBEGIN: the names and idioms here are C's and CUDA's. */

#include "tarn/tarn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Blocks with a word -------------------------------------------------------------------- */

/* A block that one of the next two calls made, or a tensor of tarn/tensors.h. The other calls here
 * see no other block. */
typedef struct tarnBlock {
  void* ptr;
  size_t size;   /* As requested. */
  uint64_t word; /* The adapter's own. It is never 0, and only a tensor's has the top bit set. */
  cudaStream_t stream; /* That allocated it. Null for the legacy stream, a capture or none. */
  tarnPool_t pool;
  int device;     /* -1 for pinned host memory. */
  int is_on_host; /* As in tarnPointerInfo. */
} tarnBlock;

/* As tarnMallocFromPoolAsync and tarnMallocFromPool. A null `pool` is the default one, and stream 0
 * is the legacy stream. Any of Tarn's calls can free the block. */
TARN_API cudaError_t tarnBlockMallocAsync(void** ptr, size_t size, tarnPool_t pool,
                                          cudaStream_t stream, uint64_t word);
TARN_API cudaError_t tarnBlockMalloc(void** ptr, size_t size, tarnPool_t pool, uint64_t word);

/* A block with no word if the stream's cache can serve it at once, and otherwise null. It never
 * waits or calls back, and succeeds only on a stream that is not capturing. An id of 0 has Tarn ask
 * the driver for it. With any other id the call needs no current context. */
TARN_API void* tarnBlockTryMalloc(size_t size, tarnPool_t pool, tarnKnownStream stream);

/* These three return whether there was such a block, and leave no message if not. They never wait
 * for the device, need no current context, and still work after `main`. */

/* The live block that starts at `ptr`. */
TARN_API int tarnBlockAt(const void* ptr, tarnBlock* block);
/* The live block that holds `ptr`. */
TARN_API int tarnBlockAround(const void* ptr, tarnBlock* block);
/* Replaces the word of the live block at `ptr`, if it is still `from`. A tensor's stays. */
TARN_API int tarnBlockSwapWord(const void* ptr, uint64_t from, uint64_t to);

/* Calls `visit`, with no lock held, on a copy of each such block that was live in `pool`, or in
 * any pool if that is null. */
TARN_API cudaError_t tarnBlockForEach(tarnPool_t pool, void (*visit)(const tarnBlock*, void*),
                                      void* user_data);

/* ---- Captures ------------------------------------------------------------------------------ */

/* As tarnWillCapture, for a capture on `stream` that may never begin, or may end with no word. It
 * lapses once Tarn finds that the stream is not capturing, either after having seen it capture or
 * in a later call from this thread. The stream outlives the announcement. */
TARN_API cudaError_t tarnExpectCapture(cudaStream_t stream, uint64_t* token);
/* Ends that announcement, unless it has lapsed. */
TARN_API cudaError_t tarnForgetCapture(uint64_t token);

/* Sets `any` to 1 if a capture is announced or known to be in progress, and otherwise to 0. */
TARN_API cudaError_t tarnAnyCapture(int* any);

/* ---- Operators ----------------------------------------------------------------------------- */

/* What a framework is running. Text that is not known is empty, and never null. */
typedef struct tarnOperator {
  const char* name;   /* Such as "aten::linear". It has no space. */
  const char* module; /* Such as "Model.layers.3.mlp". */
  const char* phase;  /* Such as "backward". */
} tarnOperator;

typedef struct tarnOperatorHooks {
  /* Gives the calling thread's, or null. The structure and its text last unchanged until exit. It
   * is called beside a frame hook, and with `kernels=on` inside each of CUDA's calls that queue
   * work, so it must call neither Tarn nor CUDA. */
  const tarnOperator* (*current)(void);
  /* Is told what tarnIsRecording gives: at once, and after a profile has started or stopped. */
  void (*on_recording)(int recording);
} tarnOperatorHooks;

/* Profiles then name the operator of each block that has frames from a hook, and of each kernel
 * and copy. The hooks are copied, and replace earlier ones. */
TARN_API cudaError_t tarnSetOperatorHooks(const tarnOperatorHooks* hooks);

#ifdef __cplusplus
} /* extern "C" */
#endif

/* NOLINTEND */

#endif /* TARN_ADAPTER_H_ */
