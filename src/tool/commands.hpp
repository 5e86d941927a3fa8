// The subcommands and their options. Only main.cpp includes the parser, which is slow to compile.
#pragma once

#include "compare/comparison.hpp"
#include "compare/gather.hpp"
#include "compare/sources.hpp"
#include "input/settings.hpp"

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace papifast {

// A mistake on the command line: the message is followed by a pointer to --help.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Each `execute` returns the exit status. An exception is printed as "papifast: MESSAGE".

struct RunCommand {
    static constexpr int trouble_status = 125; // As env(1) has it.

    std::vector<std::string> program;
    std::optional<std::string> stats;
    std::optional<std::chrono::nanoseconds> interval;
    std::vector<std::string> tags;
};
int execute(const RunCommand &command);
// For PAPIFAST_TAGS: those that it has, and then those of --tag. Throws UsageError.
std::string tags_setting(const std::vector<std::string> &tags);

struct ReportCommand {
    static constexpr int trouble_status = 1;

    std::vector<std::string> paths;
    std::string format = "table";
    std::string by;
    std::string weight = "count";
    std::size_t slow = 10;
    bool phases = false;
    std::optional<std::string> trend;
};
int execute(const ReportCommand &command);

struct TopCommand {
    static constexpr int trouble_status = 1;

    std::optional<std::chrono::nanoseconds> interval;
    std::int64_t count = 0; // Until the user quits.
    std::string segments = default_segment_directory();
};
int execute(const TopCommand &command);

struct CollectCommand {
    static constexpr int trouble_status = 1;

    std::optional<std::string> stats;
    std::string segments = default_segment_directory();
};
int execute(const CollectCommand &command);

struct CompareCommand {
    static constexpr int trouble_status = 2; // As diff(1) has it.

    std::vector<std::string> paths;
    std::string format = "table";
    bool fail_on_regression = false;
    bool runs_given = false;
    compare::Criteria criteria;
    compare::Loading loading;
    compare::Plan plan;
};
int execute(const CompareCommand &command);

struct SweepCommand {
    static constexpr int trouble_status = 2;

    std::vector<std::string> program;
    std::vector<std::string> against;
    std::vector<std::string> events;
    std::size_t runs = 0; // As many as it takes.
    std::string format = "table";
    std::optional<std::string> stats;
    std::vector<std::string> tags;
    std::string papi;
    compare::Criteria criteria;
};
int execute(const SweepCommand &command);

struct DoctorCommand {
    static constexpr int trouble_status = 3; // A Nagios check's "unknown".

    std::optional<std::string> program;
    std::string format = "text";
    std::string papi;
};
int execute(const DoctorCommand &command);

struct QualifyCommand {
    static constexpr int trouble_status = 2; // A node that does not qualify gives 1.

    std::vector<std::string> program;
    std::string format = "text";
    std::chrono::nanoseconds time = std::chrono::seconds(45);
    std::size_t runs = 5;
};
int execute(const QualifyCommand &command);

} // namespace papifast
