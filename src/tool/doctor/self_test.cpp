#include "doctor/self_test.hpp"

#include "doctor/capture.hpp"
#include "sidecar/layout.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <sstream>
#include <unistd.h>

namespace papifast::doctor {
namespace {

constexpr double count_tolerance = 0.02; // For the calls around the workload, and interrupts.
constexpr const char *report_it =
    "Do not preload papifast on this machine, and report this output as a bug.";

std::string locate_helper() {
    const auto home = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    const auto built = home / "doctor/papifast-selftest";
    const auto installed =
        (home / PAPIFAST_BIN_TO_LIB / "papifast/papifast-selftest").lexically_normal();
    for (const auto &path : {built, installed})
        if (access(path.c_str(), X_OK) == 0)
            return path;
    throw std::runtime_error(
        fmt::format("{} is missing: install papifast again", installed.c_str()));
}

// Stock PAPI, whatever a site's module has preloaded or set.
Environment without_papifast() {
    const Environment inherited;
    Environment environment;
    environment.remove_papifast();
    for (const std::string &entry : inherited.entries())
        if (entry.starts_with("PAPIFAST_"))
            environment.unset(entry.substr(0, entry.find('=')));
    environment.set("PAPIFAST_MODE", "off"); // For a copy in /etc/ld.so.preload.
    return environment;
}

// The library comes first, so that other preloads see its calls as they would see PAPI's.
Environment with_papifast(const std::string &library, const char *mode) {
    Environment environment = without_papifast();
    environment.set("LD_PRELOAD", library + ":" + environment.get("LD_PRELOAD").value_or(""));
    environment.set("PAPIFAST_MODE", mode);
    environment.set("PAPIFAST_VERBOSE", "1");
    return environment;
}

Trial run_helper(const char *job, const std::string &papi, const Environment &environment) {
    Launch launch{{locate_helper(), job}, environment};
    if (!papi.empty())
        launch.arguments.push_back(papi);
    const auto [status, output, errors] = capture(launch);

    Trial trial;
    trial.messages = errors;
    std::istringstream lines(output);
    for (std::string name, value; std::getline(lines, name, ' ') && std::getline(lines, value);)
        trial.facts[name] = value;
    if (status != 0)
        trial.failure = trial.has("error") ? trial.text("error") : describe_wait_status(status);
    return trial;
}

// What follows the last `marker` on its line.
std::string rest_of_line(const std::string &text, std::string_view marker) {
    const std::size_t at = text.rfind(marker);
    if (at == std::string::npos)
        return {};
    const std::size_t begin = at + marker.size();
    return text.substr(begin, text.find('\n', begin) - begin);
}

Finding check_papi(const Trial &probed) {
    if (probed.has("no_papi"))
        return {"papi", Status::failure, "not found", probed.text("no_papi"),
                "Install PAPI or load its module, or name its library with --papi."};
    if (!probed.failure.empty())
        return {"papi", Status::failure, "cannot start", "Stock PAPI: " + probed.failure,
                "Mend the findings above, or name another libpapi with --papi."};
    const std::string value =
        fmt::format("{} ({})", probed.text("papi_version"), probed.text("papi_path"));
    if (probed.has("papi_disabled"))
        return {"papi", Status::failure, value,
                "Its perf_event component is off: " + probed.text("papi_disabled"),
                "Mend the findings above; papi_component_avail shows the same reason."};
    return {"papi", Status::ok, value};
}

Finding check_tier(const Trial &fast, const std::string &tier, const std::string &reason) {
    const std::string value = fmt::format("{}, for {}", tier, fast.text("events"));
    if (tier == "user")
        return {"tier", Status::ok, value};
    if (tier == "syscall")
        return {"tier", Status::warning, value, "Each call makes one system call: " + reason,
                "The user tier needs hardware counters and user-space reads; see above."};
    return {"tier", Status::failure, value, "Calls go to stock PAPI: " + reason,
            "Use a shared libpapi from 5.x to 7.x; papifast(7) explains the reason."};
}

Finding check_reads(const Trial &verified, bool user_tier) {
    const std::string summary = rest_of_line(verified.messages, "papifast: verify: ");
    unsigned long long reads = 0;
    unsigned long long wrong = 0;
    std::sscanf(summary.c_str(), "%llu reads checked, %llu", &reads, &wrong);
    if (wrong > 0)
        return {"reads", Status::failure, summary,
                "User-space reads differ from the kernel's: the CPU or hypervisor is at fault.",
                "Do not preload papifast here, and do not trust PAPI's own rdpmc reads either. "
                "Switching user-space reads off makes both ask the kernel."};
    if (reads > 0)
        return {"reads", Status::ok, summary};
    if (user_tier)
        return {"reads", Status::failure, "none checked", "Verify mode saw no read.", report_it};
    return {"reads", Status::ok, "all by the kernel, so none to check"};
}

Finding check_workload(const Trial &stock, const Trial &fast) {
    const auto right = [](const Trial &trial) {
        return std::abs(trial.number("counted") / trial.number("expected") - 1) <= count_tolerance;
    };
    const std::string value =
        fmt::format("{} {} of {} (stock PAPI: {})", fast.text("counted"), fast.text("unit"),
                    fast.text("expected"), stock.text("counted"));
    if (right(fast))
        return {"workload", Status::ok, value};
    if (right(stock))
        return {"workload", Status::failure, value, "papifast miscounts; PAPI does not.",
                report_it};
    return {"workload", Status::warning, value,
            "The counter itself is off: stock PAPI miscounts this workload too.",
            "Check the hypervisor's PMU settings; on a hybrid CPU, run on the big cores."};
}

void compare_with_stock(SelfTest &test, const std::string &library, const std::string &papi) {
    const Trial stock = run_helper("time", papi, without_papifast());
    if (!stock.failure.empty()) {
        test.findings.push_back({"self_test", Status::failure, "stock PAPI: " + stock.failure,
                                 "PAPI cannot count here even without papifast.",
                                 "Mend the findings above, and check with papi_command_line."});
        return;
    }
    const Trial fast = run_helper("time", papi, with_papifast(library, "fast"));
    const Trial verified = run_helper("count", papi, with_papifast(library, "verify"));
    for (const Trial *trial : {&fast, &verified}) {
        if (trial->failure.empty())
            continue;
        test.findings.push_back({"self_test", Status::failure, "with papifast: " + trial->failure,
                                 "The same test passes on stock PAPI.", report_it});
        return;
    }

    const std::string verdict = rest_of_line(fast.messages, "] tier ");
    const std::size_t colon = verdict.find(": ");
    const std::string tier = verdict.empty() ? "forward" : verdict.substr(0, colon);
    const std::string reason =
        colon == std::string::npos ? "the library did not take the set" : verdict.substr(colon + 2);
    test.tier = tier;
    test.findings.push_back(check_tier(fast, tier, reason));
    test.findings.push_back(check_reads(verified, tier == "user"));
    test.findings.push_back(check_workload(stock, fast));
    for (const char *call : {"PAPI_start+PAPI_stop", "PAPI_read", "PAPI_accum", "PAPI_reset"})
        test.speeds.push_back({call, stock.number(call), fast.number(call)});
}

} // namespace

std::string Trial::text(const std::string &name) const {
    return has(name) ? facts.at(name) : "";
}

double Trial::number(const std::string &name) const {
    return std::strtod(text(name).c_str(), nullptr);
}

Trial probe(const std::string &papi) {
    return run_helper("probe", papi, without_papifast());
}

SelfTest run_self_test(const Trial &probed, const std::string &papi) {
    SelfTest test;
    std::string library;
    try {
        library = locate_library();
        test.findings.push_back({"library", Status::ok, library});
    } catch (const std::runtime_error &error) {
        test.findings.push_back({"library", Status::failure, "unusable", "", error.what()});
    }
    test.findings.push_back(check_papi(probed));
    if (!library.empty() && test.findings.back().status == Status::ok)
        compare_with_stock(test, library, papi);
    return test;
}

} // namespace papifast::doctor
