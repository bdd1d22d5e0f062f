load("//tools/build:cuda.bzl", "cuda_library")

cuda_library(
    name = "cuda_options",
    testonly = True,
    srcs = ["cuda_options.cu"],
    default_stream = "per-thread",
    std = "c++17",
)
