# The tests compile its examples.
exports_files(
    ["cpp.md"],
    visibility = ["//tests:__subpackages__"],
)
