#include "comparison.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

namespace preload {
namespace {

std::string join(const Arguments &words, const char *separator) {
    std::string text;
    for (const auto &word : words)
        text.append(text.empty() ? "" : separator).append(word);
    return text;
}

// As a shell command, so that a failure can be repeated.
std::string command_line(const Arguments &arguments, const Environment &environment) {
    std::ostringstream text;
    for (const auto &[name, value] : environment)
        text << name << "='" << value << "' ";
    text << join(arguments, " ");
    return text.str();
}

std::string first_difference(const std::string &stock_text, const std::string &fast_text) {
    const auto stock = lines(stock_text);
    const auto fast = lines(fast_text);
    const auto [left, right] = std::mismatch(stock.begin(), stock.end(), fast.begin(), fast.end());
    std::ostringstream text;
    text << "the outputs differ at line " << left - stock.begin() + 1 << ":\n";
    for (auto line = left - std::min<long>(left - stock.begin(), 8); line != left; ++line)
        text << "          " << *line << '\n';
    text << "stock:    " << (left == stock.end() ? "" : *left) << '\n'
         << "papifast: " << (right == fast.end() ? "" : *right) << '\n';
    return text.str();
}

void require_share(const Report &report, const std::string &name, int percent,
                   const std::string &command) {
    const long calls = report[name + ".calls"];
    const long served = report[name + ".served"];
    if (calls == 0 || served * 100 < calls * percent)
        throw std::runtime_error(command + "\nthe fast path served " + std::to_string(served) +
                                 " of " + std::to_string(calls) + " " + name + ", not " +
                                 std::to_string(percent) + "%");
}

} // namespace

long Report::operator[](const std::string &name) const {
    const std::string prefix = "fact " + name + " ";
    const size_t at = err.rfind(prefix);
    if (at == std::string::npos)
        throw std::runtime_error("no fact named " + name + " in:\n" + err);
    return std::stol(err.substr(at + prefix.size()));
}

Conditions Conditions::with(const Environment &more) const {
    Conditions conditions = *this;
    conditions.environment = environment + more;
    return conditions;
}

Environment Conditions::for_stock() const {
    return Environment{{"SIMPMU_RDPMC", stock_rdpmc ? "1" : "0"}} + environment +
           Environment{{"LD_PRELOAD", join(preloads, ":")}};
}

Environment Conditions::for_fast() const {
    Arguments all = preloads;
    all.insert(all.begin() + static_cast<long>(position), library);
    return environment + Environment{{"LD_PRELOAD", join(all, ":")}};
}

Conditions native_simulator() {
    return {{}, {simulator_path()}};
}

Conditions simulator() {
    return native_simulator().with({{"LIBPFM_FORCE_PMU", "skl"}});
}

Conditions timing_simulator() {
    Conditions conditions = simulator();
    conditions.preloads = {build_path("test/rigs/simpmu/libsimpmu-timing.so")};
    conditions.stock_rdpmc = true;
    return conditions;
}

std::string program(const std::string &name) {
    return build_path("test/programs/" + name);
}

Arguments scenario(const std::string &name, const Arguments &events, long repeats) {
    Arguments arguments = {program("scenario-runner"), "-n", std::to_string(repeats), name};
    arguments.insert(arguments.end(), events.begin(), events.end());
    return arguments;
}

Report finish(const Arguments &arguments, const Environment &environment) {
    Report report{run({arguments, environment, "", "", 600})};
    if (report.ok() && report.out.ends_with("end\n"))
        return report;
    std::ostringstream text;
    text << command_line(arguments, environment) << "\ndid not finish: " << report;
    throw std::runtime_error(text.str());
}

Comparison compare(const Arguments &arguments, const Conditions &conditions) {
    Comparison runs{finish(arguments, conditions.for_stock()),
                    finish(arguments, conditions.for_fast())};
    if (runs.stock.out != runs.fast.out)
        throw std::runtime_error(command_line(arguments, conditions.for_fast()) + "\n" +
                                 first_difference(runs.stock.out, runs.fast.out));
    return runs;
}

void require_user_tier(const Report &report, const std::string &name) {
    const long kernel = report[name + ".kernel"];
    const long rdpmcs = report[name + ".rdpmcs"];
    if (kernel != 0 || rdpmcs == 0)
        throw std::runtime_error(
            "\"" + name + "\" was not on the fast path: " + std::to_string(kernel) +
            " system calls and " + std::to_string(rdpmcs) + " rdpmc instructions");
}

Comparison compare_fast(const Arguments &arguments, const Conditions &conditions,
                        const std::string &name) {
    Comparison runs = compare(arguments, conditions);
    require_user_tier(runs.fast, name);
    return runs;
}

// Presets that are plain, sums, differences and postfix, with shared natives; natives with masks.
const Arguments &skylake_events() {
    static const Arguments events = {
        "PAPI_TOT_INS",
        "PAPI_TOT_CYC",
        "PAPI_BR_INS",
        "PAPI_L1_DCM",
        "PAPI_L1_TCM",
        "PAPI_BR_CN",
        "PAPI_BR_NTK",
        "PAPI_BR_TKN",
        "PAPI_BR_PRC",
        "PAPI_DP_OPS",
        "INST_RETIRED:ANY_P",
        "INST_RETIRED:ANY_P:c=1",
        "INST_RETIRED:ANY_P:u=0:k=1",
    };
    return events;
}

std::vector<Comparison> compare_sequences(const Conditions &conditions, const std::string &features,
                                          int seeds, const Arguments &events, HotShare least) {
    std::vector<Comparison> all;
    for (long seed = 1; seed <= seeds * effort("SEED_FACTOR", 1); ++seed) {
        Arguments arguments = conditions.sequence;
        arguments.insert(arguments.end(), {"-f", features, std::to_string(seed), "1500"});
        arguments.insert(arguments.end(), events.begin(), events.end());
        Comparison runs = compare(arguments, conditions);
        const std::string command = command_line(arguments, conditions.for_fast());
        require_share(runs.fast, "hot_reads", least.reads, command);
        require_share(runs.fast, "hot_controls", least.controls, command);
        runs.stock.out = runs.fast.out = {};
        all.push_back(runs);
    }
    return all;
}

std::vector<std::string> messages(const Report &report) {
    auto result = lines(report.err);
    std::erase_if(result, [](const std::string &line) { return !line.starts_with("papifast:"); });
    return result;
}

bool announces(const Report &report, const std::string &tier, const std::string &reason) {
    const auto all = messages(report);
    return std::any_of(all.begin(), all.end(), [&](const std::string &line) {
        const size_t at = line.find("tier " + tier);
        return at != std::string::npos && contains(line.substr(at), reason);
    });
}

long effort(const char *variable, long otherwise) {
    const char *text = getenv(variable);
    return text != nullptr ? std::stol(text) : otherwise;
}

} // namespace preload
