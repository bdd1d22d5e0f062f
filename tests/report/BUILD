load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tests/python:pytest.bzl", "pytest_test")
load("//tools/build:python.bzl", "python_test")

[
    python_test(
        name = name,
        size = "medium" if name == "page_test" else "small",
        src = name + ".py",
        data = [
            "browser.py",
            "command.py",
            "version1.tarn",
            "//bench/report:writer.py",
            "//tools:tarn",
        ],
    )
    for name in [
        "answers_test",
        "files_test",
        "page_test",
        "ranks_test",
        "text_test",
        "values_test",
    ]
]

cc_binary(
    name = "native",
    testonly = True,
    srcs = ["programs/native.cc"],
    copts = ["-g1"],
    tags = ["nosan"],
    deps = ["//allocator:tarn"],
)

pytest_test(
    name = "native_test",
    srcs = ["native_test.py"],
    data = [
        "programs/native.cc",
        "recording.py",
        ":native",
        "//tests/preload/stand_in:libcuda.so.1",
    ],
)

pytest_test(
    name = "faults_test",
    size = "medium",
    srcs = ["faults_test.py"],
    data = glob(["programs/*"]) + [
        "browser.py",
        "conftest.py",
        "recording.py",
        "//tests/preload/stand_in:libcuda.so.1",
    ],
    tags = ["gpu"],
    visibility = ["//tests:__pkg__"],
)

cc_test(
    name = "fuzz_test",
    size = "small",
    srcs = ["fuzz_test.cc"],
    data = ["version1.tarn"],
    tags = ["one_thread"],
    deps = [
        "//tools/report/document",
        "//tools/report/export",
        "//tools/report/page",
        "//tools/report/table",
        "//tools/trace",
        "@deps//:gtest_main",
    ],
)
