load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tools/build:cuda.bzl", "cuda_library")
load("//tools/build:joined.bzl", "joined")

# What nvcc defines under each value of --default-stream.
STREAM_MODES = {
    "legacy": [],
    "per-thread": ["CUDA_API_PER_THREAD_DEFAULT_STREAM"],
}

genrule(
    name = "functions",
    srcs = ["//allocator/api:c_headers"],
    outs = ["functions.inc"],
    cmd = r"grep -ohP '^\w.*?\Ktarn[A-Z]\w*(?=\()' $(SRCS) | sort -u | sed 's/.*/(Function)&,/' >$@",
)

[
    cc_test(
        name = "c99_%s_test" % mode.replace("-", "_"),
        size = "small",
        srcs = [
            "c99_test.c",
            "functions.inc",
        ],
        copts = [
            "-std=c99",
            "-pedantic-errors",
        ],
        local_defines = defines,
        deps = ["//allocator:tarn"],
    )
    for mode, defines in STREAM_MODES.items()
]

cc_test(
    name = "c_api_test",
    size = "small",
    srcs = ["c_api_test.cc"],
    deps = [
        "//allocator:tarn",
        "@deps//:gtest_main",
    ],
)

sh_test(
    name = "exports_test",
    size = "small",
    srcs = ["exports_test.sh"],
    args = [
        "$(NM)",
        "$(rootpath //allocator:libtarn.so)",
        "$(rootpaths //allocator/api:c_headers)",
    ],
    data = [
        "//allocator:libtarn.so",
        "//allocator/api:c_headers",
    ],
    tags = ["nosan"],
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

# Without inlining, the linker has to choose between the two modes' copies of each inline function.
[
    cc_library(
        name = "stream_zero_" + mode,
        testonly = True,
        srcs = ["stream_zero.cc"],
        hdrs = ["stream_zero.h"],
        copts = [
            "-std=c++17",
            "-pedantic-errors",
            "-fno-inline",
        ],
        local_defines = defines,
        deps = ["//allocator:tarn"],
    )
    for mode, defines in STREAM_MODES.items()
]

# Only nvcc has CCCL's headers on its path.
cuda_library(
    name = "cccl_calls",
    testonly = True,
    srcs = ["cccl_calls.cu"],
    hdrs = ["cccl_calls.h"],
    default_stream = "per-thread",
    std = "c++17",
    deps = ["//allocator:tarn"],
)

cc_test(
    name = "cpp_api_test",
    size = "small",
    srcs = joined(
        name = "cpp_api_test",
        srcs = [
            "cpp_api_test.cc",
            "fake_c_api.cc",
            "fake_c_api.h",
        ],
    ),
    deps = [
        ":cccl_calls",
        "//allocator:tarn",
        "@deps//:gtest_main",
    ] + [":stream_zero_" + mode for mode in STREAM_MODES],
)

# Each main() gets another name, so that one test runs both and can skip without a GPU.
[
    cuda_library(
        name = "ported_program_" + mode,
        testonly = True,
        srcs = ["ported_program.cu"],
        copts = ["-Dmain=" + main],
        default_stream = mode,
        std = "c++17",
        deps = ["//allocator:tarn"],
    )
    for mode, main in [
        ("legacy", "PortedLegacyMain"),
        ("per-thread", "PortedPerThreadMain"),
    ]
]

cc_test(
    name = "api_gpu_test",
    size = "small",
    srcs = ["api_gpu_test.cc"],
    tags = ["gpu"],
    deps = [
        "//allocator:tarn",
        "//tests/support:gpu",
        "@cuda//:cudart",
        "@deps//:gtest_main",
    ] + [
        library + mode
        for library in [
            ":ported_program_",
            ":stream_zero_",
        ]
        for mode in STREAM_MODES
    ],
)

filegroup(
    name = "gpu_tests",
    testonly = True,
    srcs = [":api_gpu_test"],
    visibility = ["//tests:__pkg__"],
)
