// papifast does its main job from every way of getting it, outside the checkout.
#include "support/support.hpp"

#include <gtest/gtest.h>

#include <filesystem>

namespace {

using namespace support;
namespace fs = std::filesystem;

constexpr const char *library_in_tree = "/" INSTALL_LIBDIR "/libpapifast.so";
constexpr const char *module_init = "/usr/share/modules/init/sh";

class Install : public testing::Test {
protected:
    // Runs a script in the scratch directory. $APP is a PAPI program, and $1... are `arguments`.
    Outcome attempt(const std::string &script, const Arguments &arguments = {}) {
        Arguments command{"sh", "-ec", script, "sh"};
        command.insert(command.end(), arguments.begin(), arguments.end());
        const Environment environment{{"APP", build_path("test/analysis/app")},
                                      {"PAPIFAST_SEGMENTS", scratch.path()}};
        return run({command, environment, "", scratch.path(), 800});
    }

    std::string shell(const std::string &script, const Arguments &arguments = {}) {
        const Outcome outcome = attempt(script, arguments);
        EXPECT_TRUE(outcome.ok()) << script << "\n" << outcome;
        return outcome.out;
    }

    // Installs this build under DESTDIR, and moves the tree to `name`.
    std::string install_and_move(const std::string &name) {
        shell(R"(DESTDIR=$PWD/staged meson install -C "$1" --no-rebuild; mv "staged$2" "$3")",
              {build_path(""), INSTALL_PREFIX, name});
        EXPECT_EQ(shell("find staged ! -type d"), "") << "files outside the prefix";
        return fs::canonical(scratch / name);
    }

    // The tier that the library names proves that it served the program's calls.
    void expect_fast_path(const std::string &library, const Environment &settings = {},
                          const std::string &message = "") {
        const Rig &rig = simulated_rig().unavailable.empty() ? simulated_rig() : software_rig();
        SKIP_WITHOUT(rig);
        Environment environment =
            rig.stock + settings +
            Environment{{"PAPIFAST_VERBOSE", "1"}, {"PAPIFAST_SEGMENTS", scratch.path()}};
        environment["LD_PRELOAD"] = library + " " + environment["LD_PRELOAD"];
        const Outcome outcome =
            run({{build_path("test/analysis/app")}, environment, "", scratch.path()});
        EXPECT_TRUE(outcome.ok()) << outcome;
        EXPECT_TRUE(contains(outcome.err, &rig == &simulated_rig() ? "tier user" : "tier syscall"))
            << outcome;
        EXPECT_TRUE(contains(outcome.err, message)) << outcome;
    }

    void expect_working_command(const std::string &command, const std::string &library) {
        EXPECT_EQ(shell(R"("$1" run -- printenv LD_PRELOAD)", {command}), library + "\n");
        SKIP_WITHOUT(software_rig());
        const std::string report =
            shell(R"("$1" run --stats logs -- "$APP"; "$1" report --format csv logs)", {command});
        EXPECT_TRUE(contains(report, "PAPI_read,syscall,2000,")) << report;
        // Only the installed self-test helper can measure a speed-up.
        const Outcome doctor = attempt(R"("$1" doctor --format json)", {command});
        EXPECT_TRUE(contains(doctor.out, "\"speedup\"")) << doctor;
    }

    // Returns the library that `compiler` builds. The command would take minutes to compile.
    std::string build_library(const std::string &source, const std::string &compiler,
                              const std::string &buildtype) {
        shell(R"(CC=$2 meson setup build "$1" --prefix="$PWD/installed" --libdir=lib \
                     --buildtype="$3" -Ddebug=false -Dwerror=true -Dtool=false -Dtests=false \
                     -Dbenchmarks=false
                 meson install -C build)",
              {source, compiler, buildtype});
        return scratch / "installed/lib/libpapifast.so";
    }

    TempDir scratch;
};

TEST_F(Install, AMovedTreeIsWholeAndWorks) {
    const std::string tree = install_and_move("moved");
    for (const char *file :
         {"share/man/man1/papifast.1", "share/man/man5/papifast-log.5", "share/man/man7/papifast.7",
          "share/bash-completion/completions/papifast", "share/zsh/site-functions/_papifast"})
        EXPECT_TRUE(fs::exists(tree + "/" + file)) << file;
    expect_fast_path(tree + library_in_tree);
    fs::create_symlink(tree + "/bin/papifast", scratch / "link");
    expect_working_command(scratch / "link", tree + library_in_tree);
}

TEST_F(Install, PkgConfigFollowsTheTree) {
    const std::string tree = install_and_move("moved");
    write_file(scratch / "reader.c", "#include <papifast/log.h>\n#include <papifast/reason.h>\n"
                                     "int main(void) { return PAPIFAST_LOG_VERSION - 1; }\n");
    const std::string script = R"sh(export PKG_CONFIG_PATH="$1"
        cc -std=c11 -Wall -Werror -MD $(pkg-config --cflags papifast) reader.c -o reader
        ./reader
        grep -q /moved/ reader.d
        realpath "$(pkg-config --variable=preload papifast)")sh";
    EXPECT_EQ(shell(script, {tree + "/" INSTALL_LIBDIR "/pkgconfig"}),
              tree + library_in_tree + "\n");
}

TEST_F(Install, TheModuleLoadsAndUnloadsThroughALink) {
    if (!fs::exists(module_init))
        GTEST_SKIP() << "environment-modules is not installed";
    const std::string tree = install_and_move("moved");
    const std::string script = R"(mkdir -p site/papifast
        ln -s "$2"/share/modules/modulefiles/papifast/* site/papifast
        set +e; . "$1"; export LD_PRELOAD=libm.so.6
        module use "$PWD/site" && module load papifast
        command -v papifast; printenv LD_PRELOAD
        module unload papifast; printenv LD_PRELOAD)";
    EXPECT_EQ(shell(script, {module_init, tree}),
              tree + "/bin/papifast\nlibm.so.6:" + tree + library_in_tree + "\nlibm.so.6\n");
}

TEST_F(Install, APathThatCannotBePreloadedIsRefused) {
    const std::string tree = install_and_move("two words");
    const Outcome command = attempt(R"("$1/bin/papifast" run -- true)", {tree});
    EXPECT_EQ(command.status, 125) << command;
    EXPECT_TRUE(contains(command.err, "LD_PRELOAD cannot express")) << command;
    if (!fs::exists(module_init))
        GTEST_SKIP() << "environment-modules is not installed";
    const Outcome loading = attempt(
        R"(set +e; . "$1"; module use "$2/share/modules/modulefiles"; module load papifast)",
        {module_init, tree});
    EXPECT_FALSE(loading.ok());
    EXPECT_TRUE(contains(loading.err, "LD_PRELOAD cannot express")) << loading;
}

TEST_F(Install, TheDebianPackageWorks) {
    if (!on_path("dpkg-shlibdeps"))
        GTEST_SKIP() << "dpkg-dev is not installed";
    const std::string control =
        shell(R"(deb=$("$1" "$2"); dpkg-deb -x "$deb" root; dpkg-deb -f "$deb")",
              {source_path("src/install/make-deb"), build_path("")});
    EXPECT_TRUE(contains(control, "Version: " PAPIFAST_VERSION "\n")) << control;
    EXPECT_TRUE(contains(control, "libfmt")) << control;
    const std::string usr = fs::canonical(scratch / "root/usr");
    EXPECT_TRUE(fs::exists(usr + "/share/man/man1/papifast.1.gz"));
    expect_fast_path(usr + library_in_tree);
    expect_working_command(usr + "/bin/papifast", usr + library_in_tree);
}

TEST_F(Install, ClangBuildsTheTarballOfAClone) {
    if (!on_path("clang"))
        GTEST_SKIP() << "clang is not installed";
    if (!attempt(R"(test -e "$1/.git"; git -C "$1" rev-parse HEAD)", {source_path("")}).ok())
        GTEST_SKIP() << "the source is not a git repository that this user can read";
    shell(R"(git clone -q "file://$1" clone
             meson setup clone/build clone -Dtests=false -Dbenchmarks=false
             meson dist -C clone/build --no-tests --formats gztar
             tar -xf clone/build/meson-dist/papifast-*.tar.gz
             rm -rf clone)",
          {source_path("")});
    expect_fast_path(build_library("papifast-" PAPIFAST_VERSION, "clang", "debugoptimized"));
}

// GCC 8, glibc 2.17 and Linux 3.10's headers, and no libunwind.
TEST_F(Install, TheOldestToolchainBuildsALibraryThatLacksOnlyTheStacks) {
    const Outcome fetched =
        attempt(R"("$1" library)", {source_path("test/install/fetch-toolchain")});
    if (!fetched.ok())
        GTEST_SKIP() << fetched.err;
    const std::string compiler = lines(fetched.out).at(0) + "/bin/x86_64-conda-linux-gnu-gcc";
    const std::string library = build_library(source_path(""), compiler, "plain");
    expect_fast_path(library, {{"PAPIFAST_STATS", "logs"}, {"PAPIFAST_STACKS", "1"}},
                     "built without libunwind");
    if (IsSkipped())
        return;
    const std::string report = shell(R"("$1" report --format csv logs)", {tool_path()});
    EXPECT_TRUE(contains(report, ",2000,")) << report;
}

} // namespace
