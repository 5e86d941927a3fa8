#include "qualify/program_runs.hpp"

#include "doctor/capture.hpp"
#include "doctor/self_test.hpp"
#include "render/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fcntl.h>
#include <sstream>
#include <unistd.h>

namespace papifast::qualify {
namespace {

using namespace doctor;

constexpr const char *verify_id = "program_verify";
constexpr const char *time_id = "program_time";
// Nobody would refuse a node over less than both of these. The second covers start-up.
constexpr double tolerated_share = 0.05;
constexpr double tolerated_ns = 20e6;
// With three a side, chance alone puts all of one side's runs last once in 20 times.
constexpr std::size_t least_telling_runs = 4;

Captured run_quietly(const std::vector<std::string> &program, const Environment &environment) {
    Launch launch{program, environment};
    launch.input = launch.output = open("/dev/null", O_RDWR | O_CLOEXEC);
    Captured captured = capture(launch);
    close(launch.input);
    return captured;
}

std::string last_own_line(const std::string &errors) {
    std::istringstream lines(errors);
    std::string last;
    for (std::string line; std::getline(lines, line);)
        if (!line.empty() && !line.starts_with("papifast: "))
            last = line;
    return last.empty() ? "" : fmt::format(" Its last message: {:.200}", last);
}

Finding judge_failure(const std::vector<std::string> &program, const Captured &verified) {
    const std::string value = "it " + describe_wait_status(verified.wait_status);
    if (run_quietly(program, without_papifast()).wait_status == 0)
        return {
            verify_id, Status::failure, value,
            "It succeeds without papifast." + last_own_line(verified.errors),
            "Try it with PAPIFAST_STOP=real and with PAPIFAST_PATCH=off, and report this output."};
    return {verify_id, Status::failure, value,
            "It fails without papifast too." + last_own_line(verified.errors),
            "Give a command that exits with 0, and reads no standard input."};
}

Finding judge_reads(const Messages &said) {
    if (said.disagreed())
        return disagreement(verify_id, said);
    if (said.reads_checked > 0)
        return {verify_id, Status::ok, said.verified()};
    return {verify_id, Status::failure, "no read was checked",
            said.sets.empty()
                ? "papifast saw it start no event set."
                : "Its sets are left to PAPI or never read, or it ended without exit(3).",
            "Give a program that counts hardware events with PAPI, and leaves its standard error "
            "alone. A launcher must pass the environment on."};
}

Finding judge_tiers(const Messages &said) {
    const auto is_user = [](const SetMessage &set) { return set.tier == "user"; };
    const auto in_user_tier = std::count_if(said.sets.begin(), said.sets.end(), is_user);
    const std::string value = fmt::format("{} of {} in the user tier", in_user_tier,
                                          format_counted(said.sets.size(), "event set"));
    const auto slow = std::find_if_not(said.sets.begin(), said.sets.end(), is_user);
    if (slow == said.sets.end())
        return {"program_sets", Status::ok, value};
    return {"program_sets", in_user_tier > 0 ? Status::note : Status::failure, value,
            fmt::format("[{:.200}] is in the {} tier: {}", slow->events, slow->tier, slow->reason),
            "papifast run --stats and papifast report give each set's fix. To qualify, a program "
            "needs a set in the user tier."};
}

// The library comes last, as under `papifast run`.
Environment as_in_a_job(const std::string &library, const char *mode) {
    Environment environment = with_papifast(library, mode);
    environment.preload(library);
    return environment;
}

double median(const std::vector<double> &sorted) {
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

} // namespace

Verified verify_program(const std::vector<std::string> &program, const std::string &library) {
    const Captured verified = run_quietly(program, as_in_a_job(library, "verify"));
    const Messages said(verified.errors);
    const bool finished = verified.wait_status == 0;
    Findings findings{finished || said.disagreed() ? judge_reads(said)
                                                   : judge_failure(program, verified)};
    if (!said.sets.empty())
        findings.push_back(judge_tiers(said));
    return {findings, said, finished};
}

Finding judge_run_times(std::vector<double> stock, std::vector<double> fast) {
    std::sort(stock.begin(), stock.end());
    std::sort(fast.begin(), fast.end());
    const std::string value =
        fmt::format("{} with papifast, {} without (medians of {})", format_duration(median(fast)),
                    format_duration(median(stock)), format_counted(stock.size(), "run"));
    if (median(fast) - median(stock) <= std::max(tolerated_share * median(stock), tolerated_ns))
        return {time_id, Status::ok, value};
    const char *fix = "papifast compare -- PROGRAM makes more runs, and shows each call's cost.";
    if (stock.size() < least_telling_runs || fast.front() <= stock.back())
        return {time_id, Status::note, value, "The difference may be noise.", fix};
    return {time_id, Status::warning, value,
            "Every run with papifast was slower than every run without.", fix};
}

Finding time_program(const std::vector<std::string> &program, const std::string &library,
                     std::size_t runs, bool real_stop) {
    Environment with_library = as_in_a_job(library, "fast");
    with_library.unset("PAPIFAST_VERBOSE");
    if (real_stop)
        with_library.set("PAPIFAST_STOP", "real");
    std::vector<double> stock;
    std::vector<double> fast;
    for (std::size_t run = 0; run < runs; run++) {
        // The order alternates, so that neither side gains from a drift.
        for (const bool preloaded : {run % 2 == 1, run % 2 == 0}) {
            const auto began = std::chrono::steady_clock::now();
            const Captured ended =
                run_quietly(program, preloaded ? with_library : without_papifast());
            const std::chrono::duration<double, std::nano> time =
                std::chrono::steady_clock::now() - began;
            if (ended.wait_status != 0)
                return {time_id, Status::failure,
                        fmt::format("{} papifast, it {}", preloaded ? "with" : "without",
                                    describe_wait_status(ended.wait_status)),
                        "It succeeded under verify." + last_own_line(ended.errors),
                        "Give a command that can be run many times. If only papifast makes it "
                        "fail, report this output."};
            (preloaded ? fast : stock).push_back(time.count());
        }
    }
    return judge_run_times(stock, fast);
}

} // namespace papifast::qualify
