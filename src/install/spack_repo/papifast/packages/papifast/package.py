# Spack supplies every name here, and the linters do not have it.
# mypy: ignore-errors
# ruff: noqa: F403, F405, I001
import os

from spack_repo.builtin.build_systems.meson import MesonPackage

from spack.package import *


class Papifast(MesonPackage):
    """A user-space fast path for unmodified PAPI programs. Loading this package preloads it.

    The tarball from `meson dist` must be in the current directory, or in a mirror."""

    url = f"file://{os.getcwd()}/papifast-0.1.0.tar.xz"
    manual_download = True

    license("BSD-3-Clause")

    # This file is in the tarball, so cannot hold its checksum: add it, or give --no-checksum.
    version("0.1.0")

    variant("tool", default=True, description="Build the papifast command")
    variant("stacks", default=True, description="Record the call stacks of slow calls")

    depends_on("c", type="build")
    depends_on("meson@0.58:", type="build")
    depends_on("papi")  # It brings libpfm4's headers too.
    depends_on("libunwind", when="+stacks")

    with when("+tool"):
        depends_on("cxx", type="build")
        depends_on("boost@1.74:")
        depends_on("cli11@2.1:")
        depends_on("elfutils")
        depends_on("fmt@8:")
        depends_on("icu4c")
        depends_on("nlohmann-json@3.10:")
        depends_on("zlib-api")

    conflicts("%gcc@:7")
    conflicts("%gcc@:10", when="+tool", msg="The command needs GCC 11; ~tool builds the library")

    def meson_args(self) -> "list[str]":
        tool = str(self.spec.satisfies("+tool")).lower()
        stacks = "enabled" if self.spec.satisfies("+stacks") else "disabled"
        return [f"-Dtool={tool}", f"-Dstacks={stacks}", "-Dtests=false", "-Dbenchmarks=false"]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.append_path("LD_PRELOAD", join_path(self.prefix.lib, "libpapifast.so"))
