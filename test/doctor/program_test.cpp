// `papifast doctor PROGRAM`, on programs built to defeat the preload.
#include "doctor/program.hpp"
#include "findings.hpp"

#include <elf.h>
#include <filesystem>
#include <linux/capability.h>
#include <random>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

using namespace support;

namespace {

class Program : public testing::Test {
protected:
    // doctor tries the program's PAPI, so that must be able to count.
    static const Rig &rig() {
        return simulated_rig().unavailable.empty() ? simulated_rig() : software_rig();
    }
    void SetUp() override {
        SKIP_WITHOUT(rig());
        write_file(dir / "main.c", "#include <stdio.h>\nint use(void);\n"
                                   "int main(void) { fopen(\"ran\", \"w\"); return use(); }\n");
        write_file(dir / "use.c",
                   "#include <papi.h>\n"
                   "int use(void) { return PAPI_library_init(0) + PAPI_start(0); }\n");
    }
    void shell(const std::string &commands) {
        const Outcome outcome = run({{"sh", "-ec", commands}, {}, "", dir.path()});
        ASSERT_TRUE(outcome.ok()) << outcome;
    }
    // Without a PAPI to load, the self-test takes no time.
    Outcome examine(const std::string &name, const Environment &environment = {}) {
        const Arguments arguments{tool_path(), "doctor", "--papi=/nonexistent", name};
        return run({arguments, rig().stock + environment, "", dir.path()});
    }

    TempDir dir;
};

TEST_F(Program, IsReadAndNeverRun) {
    shell("cc -o app main.c use.c -lpapi");
    const Outcome outcome = examine("app", {{"PATH", "/nonexistent:" + dir.path()}});
    EXPECT_TRUE(finds(outcome, "ok", "program_papi", "/libpapi.so."));
    EXPECT_TRUE(finds(outcome, "ok", "linking"));
    EXPECT_FALSE(std::filesystem::exists(dir / "ran"));
    EXPECT_TRUE(finds(examine(tool_path()), "note", "program_papi", "none linked"));
}

TEST_F(Program, RunsNoneOfItsCodeWhenTheLoaderListsIt) {
    write_file(dir / "mark.c", R"(#include <fcntl.h>
        __attribute__((constructor)) static void mark(void) { creat("ran", 0600); }
        unsigned la_version(unsigned version) { return version; }
        static void *resolve(void) { __builtin_trap(); }
        int use(void) __attribute__((ifunc("resolve")));)");
    shell(R"(cc -shared -fPIC -o libmark.so mark.c
             echo 'int creat(); int main(void) { return creat("ran", 0600); }' >loader.c
             cc -static -o loader loader.c
             cc -o marked main.c ./libmark.so -Wl,--no-as-needed -lpapi
             cc -o interpreted main.c use.c -lpapi -Wl,--dynamic-linker=./loader
             cc -o audited main.c use.c -lpapi -Wl,--audit=./libmark.so)");
    const Environment relocating{{"LD_WARN", "1"}, {"LD_BIND_NOW", "1"}};
    EXPECT_TRUE(finds(examine("marked", relocating), "ok", "program_papi", "/libpapi.so."));
    EXPECT_TRUE(finds(examine("marked", relocating), "ok", "linking"));
    EXPECT_TRUE(finds(examine("interpreted"), "ok", "program_papi", "/libpapi.so."));
    EXPECT_TRUE(finds(examine("audited"), "note", "linking", "auditor"));
    EXPECT_FALSE(contains(examine("audited").out, "none linked"));
    EXPECT_TRUE(finds(examine("loader"), "failure", "linking", "static"));
    EXPECT_FALSE(std::filesystem::exists(dir / "ran"));
}

TEST_F(Program, WithADamagedLibraryIsRefusedByTheLoader) {
    shell("cc -shared -fPIC -o libuse.so use.c -lpapi; cc -o app main.c ./libuse.so; echo "
          ">libuse.so");
    const Outcome outcome = examine("app");
    EXPECT_TRUE(finds(outcome, "failure", "linking", "refused by the loader"));
    EXPECT_TRUE(contains(outcome.out, "libuse.so:")) << outcome;
}

TEST_F(Program, GetsThePapiThatTheLoaderWouldLoad) {
    shell(R"(mkdir own env tool; papi=$(cc -print-file-name=libpapi.so)
             soname=$(readelf -d "$papi" | sed -n 's/.*soname: \[\(.*\)]/\1/p')
             cp "$papi" own/$soname; cp "$papi" env/$soname
             cc -shared -fPIC -o tool/libtool.so use.c -lpapi
             for tags in enable disable; do
                 path=-Wl,--$tags-new-dtags,-rpath,'$ORIGIN/own:${ORIGIN}/tool'
                 cc -o direct-$tags main.c use.c -lpapi $path
                 cc -o indirect-$tags main.c -Ltool -ltool $path
             done)");
    for (const char *name :
         {"./direct-enable", "./direct-disable", "./indirect-enable", "./indirect-disable"}) {
        for (const std::string &library_path : {std::string(), dir / "env"}) {
            const Environment environment{{"LD_LIBRARY_PATH", library_path}};
            const std::string trace = run({{"ldd", name}, environment, "", dir.path()}).out;
            const std::size_t at = trace.find("=> ", trace.find("libpapi.so")) + 3;
            const auto loaded =
                std::filesystem::canonical(trace.substr(at, trace.find(" (", at) - at));
            EXPECT_TRUE(finds(examine(name, environment), "ok", "program_papi", loaded)) << name;
        }
    }
    shell("rm tool/libtool.so");
    EXPECT_TRUE(finds(examine("direct-enable"), "ok", "linking"));
    EXPECT_TRUE(finds(examine("indirect-enable"), "failure", "linking", "libtool.so"));
}

TEST_F(Program, WithASharedPapiIsToldWhatHappenedToIt) {
    shell("cc -s -o app main.c use.c -lpapi");
    const Outcome outcome = examine("app");
    EXPECT_TRUE(explains(outcome, &rig() == &simulated_rig() ? "tier user." : "tier syscall"));
    EXPECT_TRUE(explains(outcome, "reached through its entries"));
    const Outcome unpatched = examine("app", {{"PAPIFAST_PATCH", "off"}});
    EXPECT_TRUE(finds(unpatched, "note", "program_papi", "/libpapi.so."));
    EXPECT_TRUE(explains(unpatched, "reached through the exports alone"));
}

TEST_F(Program, WithARenamedPapiHasNoLibpapiA) {
    shell(R"(sed 's/libpapi\.so\./libwxyz.so./' `cc -print-file-name=libpapi.so` >libwxyz.so
             ln -s libwxyz.so `readelf -d libwxyz.so | sed -n 's/.*soname: \[\(.*\)]/\1/p'`
             cc -o app main.c use.c -L. -lwxyz -Wl,-rpath,'$ORIGIN')");
    const Outcome outcome = doctor({dir / "app"}, rig().stock);
    EXPECT_TRUE(finds(outcome, "ok", "program_papi", "/libwxyz.so"));
    EXPECT_TRUE(finds(outcome, "ok", "papi", "/libwxyz.so")); // The self-test's too.
    EXPECT_FALSE(explains(outcome, "libpapi.a"));
}

TEST_F(Program, WhosePapiCannotCountFailsThoughTheSystemsCan) {
    // This copy looks for a file of the kernel's in the wrong place.
    shell(R"(papi=$(cc -print-file-name=libpapi.so)
             soname=$(readelf -d "$papi" | sed -n 's/.*soname: \[\(.*\)]/\1/p')
             sed 's,kernel/perf_event_paranoid,kernel/perf_event_paranoix,' "$papi" >$soname
             cc -o app main.c use.c -lpapi -Wl,-rpath,'$ORIGIN')");
    const Outcome outcome = examine("app");
    EXPECT_TRUE(finds(outcome, "failure", "program_papi", dir.path()));
    EXPECT_TRUE(explains(outcome, "It cannot count even without papifast"));
}

TEST_F(Program, WithLibpapiANeedsItsSymbols) {
    shell("link='cc main.c use.c -l:libpapi.a -lpfm -lsde'; $link -o app; $link -s -rdynamic -o "
          "exporting;"
          "strip -o stripped app; strip --strip-debug -o lean app");
    for (const std::string name : {"app", "exporting", "lean"})
        EXPECT_TRUE(finds(examine(name), "ok", "program_papi", "libpapi.a in /")) << name;
    const Outcome unpatched = examine("app", {{"PAPIFAST_PATCH", "0"}});
    EXPECT_TRUE(finds(unpatched, "warning", "program_papi", "libpapi.a"));
    EXPECT_TRUE(explains(unpatched, "It was not reached"));
    EXPECT_FALSE(std::filesystem::exists(dir / "ran"));
    const Outcome stripped = examine("stripped");
    EXPECT_TRUE(finds(stripped, "failure", "program_papi", "/stripped, stripped"));
    EXPECT_TRUE(contains(stripped.out, "Fix: Keep the symbols")) << stripped;
}

// As link-time optimisation leaves it: with the calls that the program makes, and no others.
TEST_F(Program, WithPartOfLibpapiARunsAsStock) {
    shell("cc main.c use.c -l:libpapi.a -lpfm -lsde -o app; objcopy -N PAPI_get_opt app");
    const Outcome outcome = examine("app");
    EXPECT_TRUE(finds(outcome, "failure", "program_papi", "libpapi.a in"));
    EXPECT_TRUE(explains(outcome, "left out of the link. Fix: Link against libpapi.so"));
}

// Debian's libpapi.a cannot go into a shared library, so this one only has its traits.
TEST_F(Program, WithPapiInsideALibraryDependsOnItsSymbols) {
    write_file(dir / "papi.c", "const char *PAPI_start(void) { return \"PAPI_CSV_EVENT_FILE\"; }");
    shell("link='cc -shared -fPIC papi.c'; $link -s -o open.so; $link -fvisibility=hidden -o "
          "hidden.so;"
          "strip -o closed.so hidden.so; echo 'int main(void) { return 0; }' >empty.c;"
          "cc -static -o static empty.c papi.c");
    EXPECT_TRUE(finds(examine("open.so"), "note", "program_papi", "open.so"));
    EXPECT_TRUE(explains(examine("open.so"), "It was not tried: it has no PAPI_library_init."));
    EXPECT_TRUE(finds(examine("hidden.so"), "note", "program_papi", "libpapi.a in"));
    EXPECT_TRUE(finds(examine("closed.so"), "failure", "program_papi", "closed.so, stripped"));
    EXPECT_TRUE(finds(examine("static"), "failure", "program_papi", "libpapi.a in"));
}

TEST_F(Program, WithMuslRunsAsStock) {
    shell("cc -o app main.c use.c -lpapi -Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1");
    const Outcome outcome = examine("app");
    EXPECT_TRUE(finds(outcome, "failure", "linking", "musl"));
    EXPECT_FALSE(finds(outcome, "ok", "program_papi"));
}

TEST_F(Program, ThatIsStaticCannotBePreloaded) {
    shell("echo 'int main(void) { return 0; }' >empty.c; cc -static -o fixed empty.c; "
          "cc -static-pie -fPIE -o movable empty.c; cc -shared -fPIC -o plugin.so use.c -lpapi");
    EXPECT_TRUE(finds(examine("fixed"), "failure", "linking", "static"));
    EXPECT_TRUE(finds(examine("movable"), "failure", "linking", "static"));
    EXPECT_TRUE(finds(examine("plugin.so"), "ok", "linking"));
}

TEST_F(Program, WithPrivilegesIgnoresThePreload) {
    struct statvfs mount {};
    if (statvfs(dir.path().c_str(), &mount) != 0 || (mount.f_flag & ST_NOSUID) != 0)
        GTEST_SKIP() << dir.path() << " is mounted nosuid";
    shell("cc -o app main.c use.c -lpapi; chmod u+s app");
    EXPECT_TRUE(finds(examine("app"), "failure", "privileges", "setuid"));
    EXPECT_TRUE(finds(examine("app"), "failure", "program_papi", "/libpapi.so."));
    shell("cc -o mended main.c use.c -L'" + build_path("src/preload") +
          "' -lpapifast -lpapi; chmod u+s mended");
    EXPECT_TRUE(finds(examine("mended"), "ok", "privileges", "linked with papifast"));
    shell("chmod u-s,g+xs app");
    EXPECT_TRUE(finds(examine("app"), "failure", "privileges", "setgid"));
    shell("chmod g-s app");
    const vfs_cap_data capabilities{VFS_CAP_REVISION_2, {{1U << CAP_IPC_LOCK, 0}, {0, 0}}};
    if (setxattr((dir / "app").c_str(), "security.capability", &capabilities, XATTR_CAPS_SZ_2, 0))
        GTEST_SKIP() << "this user may not give a file capabilities";
    EXPECT_TRUE(finds(examine("app"), "failure", "privileges", "file capabilities"));
}

TEST_F(Program, ForAnotherMachineIsNamed) {
    std::string image = read_file(build_path("test/doctor/sandbox"));
    image[offsetof(Elf64_Ehdr, e_machine)] = EM_PPC64;
    write_file(dir / "app", image);
    EXPECT_TRUE(finds(examine("app"), "failure", "architecture", "ppc64"));
}

TEST_F(Program, ThatIsAScriptStaysText) {
    write_file(dir / "job", "#!/bin/sh \x1b[2J\n./app\n");
    EXPECT_TRUE(finds(examine("job"), "note", "program", "script (#!/bin/sh \\x1b[2J)"));
}

TEST_F(Program, ThatCannotBeReadIsRefused) {
    shell("mkfifo pipe; : >empty; cc -c use.c; head -c 2000 /bin/sh >truncated");
    for (const std::string name : {"missing", "", ".", "pipe", "empty", "use.o", "truncated"}) {
        const Outcome outcome = examine(name);
        EXPECT_EQ(outcome.status, 3) << outcome;
        EXPECT_TRUE(contains(outcome.err, name + "'") && outcome.out.empty()) << outcome;
    }
}

TEST_F(Program, ThatIsCorruptGivesFindingsOrAnError) {
    const std::string image = read_file(build_path("test/doctor/sandbox"));
    std::mt19937 random(1);
    int judged = 0;
    int refused = 0;
    for (int round = 0; round < 200; round++) {
        std::string corrupt = image;
        for (int flip = 0; flip < 20; flip++) // Most of all in the headers.
            corrupt[random() % (flip < 3 ? 1024 : image.size())] = static_cast<char>(random());
        write_file(dir / "app", corrupt);
        try {
            judged += papifast::doctor::check_program(dir / "app").findings.size() > 1;
        } catch (const std::runtime_error &) {
            refused++;
        }
    }
    EXPECT_EQ(judged + refused, 200);
    EXPECT_GT(std::min(judged, refused), 10);
}

} // namespace
