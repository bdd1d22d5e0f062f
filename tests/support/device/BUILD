load("//tools/build:cuda.bzl", "cuda_library")

cuda_library(
    name = "device_work",
    testonly = True,
    srcs = ["device_work.cu"],
    hdrs = ["device_work.h"],
    visibility = ["//tests:__subpackages__"],
)
