package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

exports_files(["serving_4_streams.csv.xz"])

filegroup(
    name = "traces",
    srcs = glob(["*.csv.xz"]),
)
