# Operators whose memory comes from an allocator of the caller's choice. `core` has tensors and
# contexts; each other folder builds on it alone.

package_group(
    name = "users",
    packages = [
        "//ops/...",
        "//tests/ops/...",
        "//tools/demo/...",
    ],
)
