// Runs many commands in one boot of the arm64 guest, since a boot costs seconds.
#pragma once

#include "support/support.hpp"

#include <stdexcept>
#include <utility>

namespace guest {

class Boot {
public:
    explicit Boot(int debian, support::Arguments options = {})
        : release_("--debian=" + std::to_string(debian)), options_(std::move(options)) {
        const support::Outcome fetched = rig({"fetch", release_}, {});
        if (fetched.status == skipped)
            unavailable = fetched.err;
    }

    // For SKIP_WITHOUT.
    const std::string name = "guest";
    std::string unavailable;

    // Puts a program at /job/PROGRAM.
    void compile(const std::string &program, const support::Arguments &arguments) {
        if (!unavailable.empty())
            return;
        rig({"cc", release_, "--", "-o", scratch_ / program}, arguments);
        copy(scratch_ / program);
    }
    void copy(const std::string &path) { options_.push_back("--file=" + path); }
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
            rig({"run", release_, "--timeout=900", "--collect", scratch_.path(), "-c", script_},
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
    static support::Outcome rig(support::Arguments arguments, const support::Arguments &more) {
        arguments.insert(arguments.begin(), support::source_path("test/rigs/guest/guest.py"));
        arguments.insert(arguments.end(), more.begin(), more.end());
        support::Outcome outcome = support::run({.arguments = arguments, .timeout_seconds = 1200});
        if (!outcome.ok() && outcome.status != skipped)
            throw std::runtime_error("the guest rig failed:\n" + outcome.out + outcome.err);
        return outcome;
    }

    std::string release_;
    support::Arguments options_;
    support::TempDir scratch_;
    std::string script_;
    bool booted_ = false;
};

} // namespace guest
