#include "doctor/self_test.hpp"

#include <fmt/format.h>

namespace papifast::doctor {
namespace {

// Sends the reader to the failures above, if there are any.
std::string mend_or(const Findings &machine, const char *otherwise) {
    std::string failed;
    for (const Finding &finding : machine)
        if (finding.status == Status::failure)
            failed += (failed.empty() ? "" : " and ") + finding.id;
    return failed.empty() ? otherwise : fmt::format("Mend {}, above.", failed);
}

Finding check_papi(const Trial &probed, const Papi &papi, const Findings &machine) {
    if (probed.has("no_papi"))
        return {"papi", Status::failure, "not found", probed.text("no_papi"),
                "Install PAPI or load its module, or name its library with doctor's --papi."};
    if (!probed.failure.empty())
        return {"papi", Status::failure, "cannot start", "Stock PAPI: " + probed.failure,
                mend_or(machine, "Use another PAPI; doctor's --papi tries one.")};
    const std::string value = fmt::format("{} ({})", probed.text("papi_version"),
                                          papi.name.empty() ? probed.text("papi_path") : papi.name);
    const std::string off = probed.text("papi_disabled");
    if (off.empty())
        return {"papi", Status::ok, value};
    return {
        "papi", Status::failure, value, "Its perf_event component is off: " + off,
        mend_or(machine, off.find("libpfm4") != std::string::npos
                             ? "Use a PAPI whose libpfm4 knows this CPU."
                             : "Use another PAPI; papi_component_avail shows the same reason.")};
}

Finding check_tier(const Trial &fast, const SetMessage &set) {
    const std::string value = fmt::format("{}, for {}", set.tier, fast.text("events"));
    if (set.tier == "user" && fast.number("kernel_share") > 0.5)
        return {"tier", Status::failure, value, "But the kernel counted a read(2) for most reads.",
                report_it};
    if (set.tier == "user")
        return {"tier", Status::ok, value};
    if (set.tier == "syscall")
        return {"tier", Status::warning, value, "Each call makes one system call: " + set.reason,
                "The user tier needs hardware counters, and user-space reads that are allowed and "
                "right."};
    return {"tier", Status::failure, value, "Calls go to stock PAPI: " + set.reason,
            "Use another PAPI from 5.x to 7.x; papifast(7) explains the reason."};
}

Finding check_reads(const Messages &verified, bool user_tier) {
    if (verified.disagreed())
        return disagreement("reads", verified);
    if (verified.reads_checked > 0)
        return {"reads", Status::ok, verified.verified()};
    if (user_tier)
        return {"reads", Status::failure, "none checked", "Verify mode saw no read.", report_it};
    return {"reads", Status::ok, "all by the kernel, so none to check"};
}

Finding check_workload(const Trial &stock, const Trial &fast) {
    const std::string value =
        fmt::format("{} {} of {} (stock PAPI: {})", fast.text("counted"), fast.text("unit"),
                    fast.text("expected"), stock.text("counted"));
    if (fast.is_right())
        return {"workload", Status::ok, value,
                stock.is_right() ? "" : "Only stock PAPI miscounts: " + stock.fault()};
    if (stock.is_right())
        return {"workload", Status::failure, value, "Only papifast miscounts: " + fast.fault(),
                report_it};
    return {"workload", Status::warning, value,
            "The counter itself is off. Under stock PAPI too, " + stock.fault(),
            "Check the hypervisor's PMU settings; on a hybrid CPU, run on the big cores."};
}

void compare_with_stock(SelfTest &test, const Papi &papi, const Findings &machine) {
    const Trial stock = run_helper("costs", papi, without_papifast());
    if (!stock.failure.empty()) {
        test.findings.push_back({"self_test", Status::failure, "stock PAPI: " + stock.failure,
                                 "PAPI cannot count here even without papifast.",
                                 mend_or(machine, "Check that PAPI with papi_command_line.")});
        return;
    }
    const Trial fast = run_helper("costs", papi, with_papifast(test.library, "fast"));
    const Trial verified = run_helper("calls", papi, with_papifast(test.library, "verify"));
    for (const Trial *trial : {&fast, &verified}) {
        if (trial->failure.empty())
            continue;
        test.findings.push_back({"self_test", Status::failure, "with papifast: " + trial->failure,
                                 "The same test passes on stock PAPI.", report_it});
        return;
    }

    const SetMessage set = Messages(fast.messages).last_set();
    const Messages verdicts(fast.messages + verified.messages);
    test.tier = set.tier;
    test.counts_instructions =
        fast.text("unit") == "instructions" && (fast.is_right() || stock.is_right());
    test.reads_disagree = verdicts.disagreed();
    test.findings.push_back(check_tier(fast, set));
    test.findings.push_back(check_reads(verdicts, set.tier == "user"));
    test.findings.push_back(check_workload(stock, fast));
    for (const char *call :
         {"PAPI_start+PAPI_stop", "PAPI_read", "PAPI_accum", "PAPI_reset", "PAPI_read_ts"})
        test.speeds.push_back({call, stock.number(call), fast.number(call)});
}

} // namespace

Finding disagreement(const std::string &id, const Messages &said) {
    return {id, Status::failure, said.verified(),
            fmt::format("User-space reads differ from the kernel's{}{}.",
                        said.first_disagreement.empty() ? "" : ": ", said.first_disagreement),
            "Set PAPIFAST_MODE=syscall on this kind of node, and report this output. Do not trust "
            "PAPI's own user-space reads here either."};
}

Trial probe(const Papi &papi) {
    return run_helper("probe", papi, without_papifast());
}

SelfTest run_self_test(const Trial &probed, const Papi &papi, const Findings &machine) {
    SelfTest test;
    try {
        test.library = locate_library();
        test.findings.push_back({"library", Status::ok, test.library});
    } catch (const std::runtime_error &error) {
        test.findings.push_back({"library", Status::failure, "unusable", "", error.what()});
    }
    test.findings.push_back(check_papi(probed, papi, machine));
    if (!test.library.empty() && test.findings.back().status == Status::ok)
        compare_with_stock(test, papi, machine);
    return test;
}

} // namespace papifast::doctor
