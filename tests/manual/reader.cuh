// What the manual's C and C++ samples take to be the reader's own.
#ifndef TARN_TESTS_MANUAL_READER_CUH_
#define TARN_TESTS_MANUAL_READER_CUH_

#include <cstddef>
#include <iostream>
#include <vector>

#include "tarn/tarn.hpp"

using Batch = std::vector<std::byte>;

extern void* p;
extern size_t size, n;
extern unsigned grid, block, blocks, threads;
extern tarnPool_t pool;
extern cudaStream_t stream, producer, consumer;
extern cudaEvent_t filled, weights_ready;
extern cudaGraphExec_t decode;
extern tarn::Buffer<float> input;
extern std::vector<Batch> batches;

void Forward();
static __global__ void Fill(void* /*bytes*/) {}
static __global__ void Read(const void* /*bytes*/) {}
static __global__ void Scale(float* /*values*/, size_t /*count*/) {}

#endif  // TARN_TESTS_MANUAL_READER_CUH_
