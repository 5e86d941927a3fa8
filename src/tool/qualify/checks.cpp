#include "qualify/checks.hpp"

#include "render/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace papifast::qualify {
namespace {

using namespace doctor;

// The helper's jobs. The other user is first, since it decides how the rest are run.
constexpr const char *other_user = "other_user";
constexpr const char *scenarios[] = {"calls",    "full_set", "sets_in_turn", "multiplexing",
                                     "sampling", "sleeps",   "preemption",   "cores",
                                     "threads",  "fork"};
constexpr double same_error = 0.05; // Two wrong counts this close agree.
constexpr double fair_share = 0.9;  // Of the time on a counter that stock PAPI leaves another user.

std::string percent(double share) {
    return fmt::format("{:.{}f}%", 100 * share, share < 0.1 ? 2 : 0);
}

// Sampling sets are left to PAPI, so they have its faults and no tier of ours.
bool is_forwarded(const std::string &id) {
    return id == "sampling";
}

bool fail_alike(const Trial &stock, const Trial &other) {
    return stock.failure == other.failure && stock.text("wrong_at") == other.text("wrong_at") &&
           std::abs(stock.number("wrong_by") - other.number("wrong_by")) <= same_error;
}

// Nothing if the library's counts are right.
std::optional<Finding> judge_fault(const std::string &id, const Trial &stock, const Trial &ours,
                                   const char *how) {
    if (ours.is_right())
        return std::nullopt;
    const std::string value = fmt::format("{}: {}", how, ours.fault());
    if (stock.is_right())
        return Finding{id, Status::failure, value, "Stock PAPI passes the same check.", report_it};
    if (fail_alike(stock, ours) || (is_forwarded(id) && stock.failure == ours.failure))
        return Finding{id, Status::warning, "stock PAPI fails too: " + stock.fault(),
                       "With papifast it fails in the same way: " + ours.fault(),
                       "Do not rely on this use of PAPI here, with or without papifast."};
    return Finding{id, Status::failure, value,
                   "Stock PAPI fails too, but in another way: " + stock.fault(), report_it};
}

// What the helper could not reach.
Finding judge_cores(Finding finding, const Trial &fast) {
    if (fast.number("unvisited") > 0)
        return {finding.id, Status::warning, finding.value, "This job may not use the other CPUs.",
                "Run qualify with the whole node, as under srun --exclusive --cpu-bind=none."};
    if (fast.number("uncounted") > 0)
        return {finding.id, Status::note, finding.value,
                fmt::format(
                    "This PAPI has no event for the other kind of core, so {} rightly counted "
                    "nothing.",
                    format_counted(static_cast<std::uint64_t>(fast.number("uncounted")), "CPU")),
                "Pin measured threads to the first kind, or use a newer libpfm4."};
    return finding;
}

class Checker {
public:
    Checker(const Diagnosis &diagnosis, std::chrono::milliseconds time)
        : diagnosis_(diagnosis), time_(time / (3 * count_checks())) {}

    // A stopped set keeps its counters. That matters only where somebody else wants them.
    void check_other_user() {
        Runs runs = run(other_user);
        const auto starved = [&runs](const char *beside) {
            return runs.fast.number(beside) < fair_share * runs.stock.number(beside);
        };
        const auto shares = [&runs] {
            return fmt::format("it had a counter for {} of its time beside a stopped pair, and {} "
                               "beside a full set (stock PAPI: {} and {})",
                               percent(runs.fast.number("beside_pair")),
                               percent(runs.fast.number("beside_full_set")),
                               percent(runs.stock.number("beside_pair")),
                               percent(runs.stock.number("beside_full_set")));
        };
        Finding finding = judged(other_user, runs);
        const bool monitored = runs.stock.number("monitor") > 0;
        if (finding.status <= Status::note && (monitored || starved("beside_pair"))) {
            checks_.needs_real_stop = true;
            runs = run(other_user);
            finding = judged(other_user, runs);
            if (finding.status <= Status::note)
                finding = {
                    other_user, Status::warning, finding.value,
                    fmt::format("{} With a real stop, {}.",
                                monitored
                                    ? "Something else, such as a monitor, counts on this node, "
                                      "and stopped sets would keep its counters."
                                    : "Even a stopped pair keeps others off the counters here.",
                                shares()),
                    "Set PAPIFAST_STOP=real on this kind of node. The checks below ran that way."};
        } else if (finding.status <= Status::note && starved("beside_full_set")) {
            finding = {
                other_user, Status::note, finding.value,
                fmt::format(
                    "Nothing else was seen counting on this node. As for the test's own event, {}.",
                    shares()),
                "Set PAPIFAST_STOP=real only for jobs that run under perf stat or the like."};
        }
        checks_.findings.push_back(finding);
    }

    void check(const std::string &id) { checks_.findings.push_back(judged(id, run(id))); }
    [[nodiscard]] const Checks &checks() const { return checks_; }

private:
    [[nodiscard]] Runs run(const std::string &id) const {
        const auto in_mode = [&](const char *mode) {
            Environment environment = with_papifast(diagnosis_.test.library, mode);
            if (checks_.needs_real_stop)
                environment.set("PAPIFAST_STOP", "real");
            return run_helper(id, diagnosis_.papi, environment, time_);
        };
        return {run_helper(id, diagnosis_.papi, without_papifast(), time_), in_mode("fast"),
                in_mode("verify")};
    }

    Finding judged(const std::string &id, const Runs &runs) {
        checks_.reads_disagree |= Messages(runs.fast.messages + runs.verified.messages).disagreed();
        return judge(id, runs, diagnosis_.test.tier == "user");
    }

    const Diagnosis &diagnosis_;
    std::chrono::milliseconds time_; // For one run.
    Checks checks_;
};

} // namespace

Finding judge(const std::string &id, const Runs &runs, bool user_tier_is_possible) {
    if (const Messages said(runs.fast.messages + runs.verified.messages); said.disagreed())
        return disagreement(id, said);
    const auto fault = judge_fault(id, runs.stock, runs.fast, "with papifast");
    const auto verified = judge_fault(id, runs.stock, runs.verified, "under verify");
    if (verified && (!fault || verified->status > fault->status))
        return *verified;
    if (fault)
        return *fault;

    const Trial &fast = runs.fast;
    const std::string value = fmt::format(
        "{}: {} within {}{}", fast.text("about"),
        format_counted(static_cast<std::uint64_t>(fast.number("counts")), "count"),
        percent(fast.number("worst")),
        runs.stock.is_right() ? fmt::format(" (stock {})", percent(runs.stock.number("worst")))
                              : "");
    const Messages said(fast.messages);
    if (user_tier_is_possible && !is_forwarded(id) &&
        std::none_of(said.sets.begin(), said.sets.end(),
                     [](const SetMessage &set) { return set.tier == "user"; }))
        return {id, Status::warning, value,
                fmt::format("The counts are right, but in the {} tier: {}", said.last_set().tier,
                            said.last_set().reason),
                "Expect less gain for this use; papifast(7) explains the reason."};
    Finding finding = judge_cores({id, Status::ok, value}, fast);
    if (finding.status == Status::ok && !runs.stock.is_right())
        return {id, Status::note, value, "Only stock PAPI fails: " + runs.stock.fault(),
                "Do not rely on this use of PAPI here without papifast."};
    return finding;
}

std::size_t count_checks() {
    return 1 + std::size(scenarios);
}

Checks run_checks(const Diagnosis &diagnosis, std::chrono::milliseconds time,
                  const Announce &announce) {
    Checker checker(diagnosis, time);
    announce(other_user);
    checker.check_other_user();
    for (const char *id : scenarios) {
        announce(id);
        checker.check(id);
    }
    return checker.checks();
}

} // namespace papifast::qualify
