// How a subcommand describes itself. Only main.cpp knows the parser behind this.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace papifast {

// One option ("--format", or "-o,--output") or positional argument ("PATH").
struct Option {
    // A bool is a flag. A vector is an option that can be repeated, or all remaining arguments.
    // What the target holds before parsing is the default.
    using Target = std::variant<bool *, std::string *, std::vector<std::string> *, std::int64_t *,
                                double *, std::chrono::nanoseconds *>;

    std::string name;
    Target target;
    std::string help;
    std::string value_name = {};
    std::vector<std::string> choices = {};
    // Inclusive bounds of a number, or of a duration in nanoseconds.
    double minimum = std::numeric_limits<double>::lowest();
    double maximum = std::numeric_limits<double>::max();
    bool required = false;
    bool *given = nullptr; // Set if the user gave it, even as an empty string.
};

struct Description {
    std::string name;
    std::string summary;
    std::string usage = {};  // What follows "papifast NAME "; one form a line.
    std::string footer = {}; // Examples and exit status, printed as they are.
    std::vector<Option> options = {};
    // Receives "-- PROGRAM ARGS" untouched. Without positional arguments, "--" is optional.
    std::vector<std::string> *program = nullptr;
    int usage_status = 2;   // After a bad command line or a UsageError.
    int failure_status = 1; // After any other exception, or a failed write to standard output.
};

// A mistake on the command line: the message is followed by a pointer to --help.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

class Command {
public:
    virtual ~Command() = default;
    // Points each option at a member of this object.
    virtual Description describe() = 0;
    // Returns the exit status. An exception is printed as "papifast: MESSAGE".
    virtual int run() = 0;
};

inline std::vector<std::unique_ptr<Command>> &registered_commands() {
    static std::vector<std::unique_ptr<Command>> commands;
    return commands;
}

// Define one at namespace scope to add a subcommand.
template <typename Subcommand> struct Registration {
    Registration() { registered_commands().push_back(std::make_unique<Subcommand>()); }
};

} // namespace papifast
