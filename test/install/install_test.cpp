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
    void expect_fast_path(const std::string &library) {
        const Rig &rig = simulated_rig().unavailable.empty() ? simulated_rig() : software_rig();
        SKIP_WITHOUT(rig);
        Environment environment = rig.stock + Environment{{"PAPIFAST_VERBOSE", "1"}};
        environment["LD_PRELOAD"] = library + " " + environment["LD_PRELOAD"];
        const Outcome outcome =
            run({{build_path("test/analysis/app")}, environment, "", scratch.path()});
        EXPECT_TRUE(outcome.ok()) << outcome;
        EXPECT_TRUE(contains(outcome.err, &rig == &simulated_rig() ? "tier user" : "tier syscall"))
            << outcome;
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

    // The command takes minutes to compile, so it is only configured.
    void build_and_try(const std::string &source) {
        shell(R"(cd "$1"
                 meson setup build --prefix="$2" --libdir=lib -Ddebug=false -Dtests=false \
                     -Dbenchmarks=false
                 meson configure build -Dtool=false
                 meson install -C build)",
              {source, scratch / (source + "-installed")});
        expect_fast_path(scratch / (source + "-installed/lib/libpapifast.so"));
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
    write_file(scratch / "reader.c",
               "#include <papifast/log.h>\nint main(void) { return PAPIFAST_LOG_VERSION - 1; }\n");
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

TEST_F(Install, ACloneAndItsTarballBuildAndWork) {
    if (!attempt(R"(test -e "$1/.git"; git -C "$1" rev-parse HEAD)", {source_path("")}).ok())
        GTEST_SKIP() << "the source is not a git repository that this user can read";
    shell(R"(git clone -q "file://$1" clone)", {source_path("")});
    build_and_try("clone");
    shell(R"(meson dist -C clone/build --no-tests --formats gztar
             tar -xf clone/build/meson-dist/papifast-*.tar.gz
             rm -rf clone)");
    build_and_try("papifast-" PAPIFAST_VERSION);
}

} // namespace
