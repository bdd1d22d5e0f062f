load("@rules_cc//cc:defs.bzl", "cc_binary")

# The compiled part of `tarn.cupy`. It finds libtarn.so, and Python's functions, already loaded.
cc_binary(
    name = "libtarn_cupy.so",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    # An array takes some fifty calls into Python.
    copts = ["-fno-plt"],
    linkopts = [
        "-ldl",
        "-Wl,-rpath,$$ORIGIN",  # So that auditwheel sees that the wheel has libtarn.so.
    ],
    linkshared = True,
    visibility = ["//python:__pkg__"],
    deps = [
        "//allocator:tarn",
        "@tarn_python//:headers",
    ],
)
