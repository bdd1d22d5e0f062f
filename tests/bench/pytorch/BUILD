load("//tests/python:pytest.bzl", "pytest_test")

pytest_test(
    name = "report_test",
    srcs = ["report_test.py"],
    data = [
        "//bench:runner",
        "//bench/pytorch",
    ],
)

pytest_test(
    name = "libraries_test",
    size = "medium",
    srcs = ["libraries_test.py"],
    data = [
        "conftest.py",
        "//bench:runner",
        "//bench/pytorch",
    ],
    tags = ["gpu"],
    visibility = ["//tests:__pkg__"],
)
