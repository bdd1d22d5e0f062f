exports_files([
    "fmt.cc",
    "python.sh",
])

exports_files(
    ["results.py"],
    visibility = ["//tests/build:__pkg__"],
)

filegroup(
    name = "bazelw_files",
    srcs = [
        "conda.sh",
        "host.sh",
        "results.py",
    ] + glob([
        "*/*.lock",
        "*/*.txt",
    ]),
    visibility = ["//tests/build:__pkg__"],
)
