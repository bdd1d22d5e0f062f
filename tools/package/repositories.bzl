"""The repositories that Tarn needs, for a WORKSPACE file and for MODULE.bazel."""

load("//tools/build:cuda_repository.bzl", "cuda_repository")
load("//tools/build:deps_repository.bzl", "deps_repository")
load(":python_repository.bzl", "python_repository")

def tarn_repositories(cuda = "cuda", deps = "deps"):
    """Defines the repositories that Tarn uses. They download nothing.

    Args:
      cuda: The name for the CUDA toolkit's. Map `@cuda` to any other name in `repo_mapping`.
      deps: The same for the C++ libraries'.
    """
    cuda_repository(name = cuda)
    deps_repository(name = deps)
    python_repository(name = "tarn_python")

host = module_extension(
    doc = "The same repositories for MODULE.bazel, where their names are Tarn's own.",
    implementation = lambda _module: tarn_repositories(),
)
