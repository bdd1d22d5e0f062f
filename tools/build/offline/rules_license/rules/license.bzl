"""Offline stand-in: @platforms, which holds the `incompatible` constraint, loads this."""

def license(name, **_kwargs):
    native.filegroup(name = name, applicable_licenses = [])
