// Runs many commands in one boot of a guest, since a boot costs seconds.
#pragma once

#include "support/support.hpp"

#include <stdexcept>
#include <utility>

namespace guest {

// `guest.py run --help` has the choices.
struct Machine {
    std::string pmu = "arm64";
    std::string kernel = {};
    int cpus = 1;
    std::string append = {}; // To the kernel's arguments.
    int debian = 12;         // Whose programs arm64 has. An x86 guest has the host's.

    [[nodiscard]] bool is_x86() const { return pmu != "arm64"; }
    [[nodiscard]] support::Arguments arguments() const {
        support::Arguments all{"--pmu=" + pmu, "--smp=" + std::to_string(cpus),
                               "--append=" + append, "--debian=" + std::to_string(debian)};
        if (!kernel.empty())
            all.push_back("--kernel=" + kernel);
        return all;
    }
};

class Boot {
public:
    // The options are those of `guest.py run`.
    explicit Boot(const Machine &machine, support::Arguments options = {})
        : name(machine.is_x86() ? "x86-guest" : "arm64-guest"), machine_(machine),
          options_(std::move(options)) {
        if (machine.is_x86()) // A later --library wins.
            options_.insert(options_.begin(), "--library=" + support::library_path());
        const support::Outcome fetched = rig("fetch", {}, {});
        if (fetched.status == skipped)
            unavailable = fetched.err;
    }
    explicit Boot(int debian, support::Arguments options = {})
        : Boot(Machine{.debian = debian}, std::move(options)) {}

    // For SKIP_WITHOUT.
    const std::string name;
    std::string unavailable;

    int timeout_seconds = 900; // For all its jobs.

    // Puts a program at /job/PROGRAM. Returns its path on the host.
    std::string compile(const std::string &program, const support::Arguments &arguments) {
        if (unavailable.empty())
            rig("cc", {"--", "-o", scratch_ / program}, arguments);
        copy(scratch_ / program);
        return scratch_ / program;
    }
    void copy(const std::string &path) { options_.push_back("--file=" + path); }
    // Gives a file or tree the path that it has on the host.
    void mirror(const std::string &path) { options_.push_back("--mirror=" + path); }
    // A shell command whose outcome is not kept.
    void prepare(const std::string &command) { script_ += command + "\n"; }
    void add(const std::string &job, const std::string &command) {
        const std::string result = "'/out/" + job;
        prepare("echo '" + job + "'; (" + command + ") >" + result + ".out' 2>" + result +
                ".err'; echo $? >" + result + ".status'");
    }

    // The first call boots.
    support::Outcome outcome(const std::string &job) {
        if (!std::exchange(booted_, true))
            rig("run",
                {"--timeout=" + std::to_string(timeout_seconds), "--collect", scratch_.path(), "-c",
                 script_},
                options_);
        support::Outcome outcome;
        outcome.status = std::stoi(support::read_file(scratch_ / (job + ".status")));
        outcome.out = support::read_file(scratch_ / (job + ".out"));
        outcome.err = support::read_file(scratch_ / (job + ".err"));
        return outcome;
    }

private:
    static constexpr int skipped = 77;

    // A broken rig must fail its tests, not skip them.
    support::Outcome rig(const std::string &verb, const support::Arguments &first,
                         const support::Arguments &more) {
        support::Arguments arguments = machine_.arguments();
        arguments.insert(arguments.begin(),
                         {support::source_path("test/rigs/guest/guest.py"), verb});
        arguments.insert(arguments.end(), first.begin(), first.end());
        arguments.insert(arguments.end(), more.begin(), more.end());
        support::Outcome outcome =
            support::run({.arguments = arguments, .timeout_seconds = timeout_seconds + 300});
        if (!outcome.ok() && outcome.status != skipped)
            throw std::runtime_error("the guest rig failed:\n" + outcome.out + outcome.err);
        return outcome;
    }

    Machine machine_;
    support::Arguments options_;
    support::TempDir scratch_;
    std::string script_;
    bool booted_ = false;
};

} // namespace guest
