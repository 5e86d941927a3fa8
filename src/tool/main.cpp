// Parses the command line, and hands over to one subcommand.
#include "command.hpp"
#include "input/duration.hpp"
#include "render/format.hpp"
#include "render/terminal.hpp"
#include "render/text.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <sstream>

namespace papifast {
namespace {

using Arguments = std::vector<std::string>;
using std::chrono::nanoseconds;

constexpr int usage_status = 2;
constexpr std::size_t help_indent = 26;
constexpr std::size_t help_width = 80;

bool is_positional(const Option &option) {
    return !option.name.starts_with('-');
}

bool has_name(const Option &option, const std::string &name) {
    return ("," + option.name + ",").find("," + name + ",") != std::string::npos;
}

std::string long_name(const Option &option) {
    return option.name.substr(option.name.find_last_of(',') + 1);
}

[[noreturn]] void reject(const Option &option, const std::string &text, std::string_view expected) {
    throw UsageError(fmt::format("{}: '{}' is not {}", long_name(option), text, expected));
}

template <typename Show>
void check_bounds(const Option &option, const std::string &text, double value, Show show) {
    if (value < option.minimum)
        reject(option, text, "allowed; give at least " + show(option.minimum));
    if (value > option.maximum)
        reject(option, text, "allowed; give at most " + show(option.maximum));
}

// Checks one value and stores it in the option's target.
struct Store {
    const Option &option;
    const std::string &text;

    void operator()(bool *) const {}
    void operator()(std::string *target) const { *target = chosen(); }
    void operator()(Arguments *target) const { target->push_back(chosen()); }
    void operator()(std::int64_t *target) const { number(*target, "a whole number"); }
    void operator()(double *target) const { number(*target, "a number"); }
    void operator()(nanoseconds *target) const {
        const auto value = parse_duration(text);
        if (!value)
            reject(option, text, "a duration, such as 500ms, 2s or 1m");
        check_bounds(option, text, static_cast<double>(value->count()), format_duration);
        *target = *value;
    }

    const std::string &chosen() const {
        const auto &choices = option.choices;
        if (!choices.empty() && std::find(choices.begin(), choices.end(), text) == choices.end())
            reject(option, text, fmt::format("one of {}", fmt::join(choices, ", ")));
        return text;
    }

    template <typename Number> void number(Number &target, std::string_view expected) const {
        const char *end = text.data() + text.size();
        const auto parsed = std::from_chars(text.data(), end, target);
        const auto value = static_cast<double>(target);
        if (parsed.ec != std::errc() || parsed.ptr != end || !std::isfinite(value))
            reject(option, text, expected);
        check_bounds(option, text, value, [](double bound) { return fmt::format("{}", bound); });
    }
};

// The default as --help shows it; empty and zero stand for "none".
struct ShowDefault {
    std::string operator()(const void *) const { return {}; }
    std::string operator()(std::string *value) const { return *value; }
    std::string operator()(std::int64_t *value) const {
        return *value > 0 ? fmt::format("{}", *value) : "";
    }
    std::string operator()(double *value) const {
        return *value > 0 ? fmt::format("{}", *value) : "";
    }
    std::string operator()(nanoseconds *value) const {
        return value->count() > 0 ? format_duration(static_cast<double>(value->count())) : "";
    }
};

std::string help_entry(const std::string &term, const std::string &text) {
    std::string entry = "  " + term;
    if (entry.size() + 2 > help_indent)
        entry += "\n" + std::string(help_indent, ' ');
    else
        entry.resize(help_indent, ' ');
    return entry + wrap_words(text, help_width - help_indent, help_indent) + "\n";
}

std::string help_entry(const Option &option) {
    std::string term = option.name;
    if (const auto comma = term.find(','); comma != std::string::npos)
        term.insert(comma + 1, " ");
    if (!is_positional(option) && !std::holds_alternative<bool *>(option.target))
        term += " " + (option.value_name.empty() ? "VALUE" : option.value_name);
    std::string text = option.help;
    if (!option.choices.empty())
        text += fmt::format(": {}", fmt::join(option.choices, ", "));
    if (const auto value = std::visit(ShowDefault{}, option.target); !value.empty())
        text += " (default: " + value + ")";
    return help_entry(term, text);
}

std::string help(const Description &command) {
    std::string text = wrap_words(command.summary, help_width) + "\n\n";
    std::istringstream forms(command.usage.empty() ? "[OPTIONS]" : command.usage);
    const char *lead = "Usage:";
    for (std::string form; std::getline(forms, form); lead = "")
        text += fmt::format("{:6} papifast {} {}\n", lead, command.name, form);
    std::string positionals;
    std::string options;
    for (const Option &option : command.options)
        (is_positional(option) ? positionals : options) += help_entry(option);
    if (!positionals.empty())
        text += "\nArguments:\n" + positionals;
    text += "\nOptions:\n" + options + help_entry("-h, --help", "Show this help");
    if (!command.footer.empty())
        text += "\n" + command.footer + (command.footer.ends_with('\n') ? "" : "\n");
    return text;
}

std::string overview() {
    std::string text = "Make unmodified PAPI programs fast, and see what measuring cost.\n\n"
                       "Usage: papifast COMMAND [OPTIONS]\n\nCommands:\n";
    for (const auto &command : registered_commands()) {
        const Description description = command->describe();
        text += help_entry(description.name, description.summary);
    }
    return text + "\nOptions:\n" + help_entry("-h, --help", "Show this help") +
           help_entry("--version", "Show the version") +
           "\nExample:\n  papifast run --stats logs -- ./app\n  papifast report logs\n\n"
           "See 'papifast COMMAND --help', papifast(1) and papifast(7).\n";
}

// The parser never sees the program's arguments, so it cannot take or reshape any.
void split_off_program(const Description &command, Arguments &arguments) {
    const auto &options = command.options;
    const bool needs_dashes = std::any_of(options.begin(), options.end(), is_positional);
    auto start = arguments.begin();
    while (start != arguments.end() && *start != "--" &&
           (needs_dashes || start->starts_with('-'))) {
        const bool takes_value = std::any_of(options.begin(), options.end(), [&](auto &option) {
            return has_name(option, *start) && !std::holds_alternative<bool *>(option.target);
        });
        if (++start != arguments.end() && takes_value) {
            if (*start == "--")
                throw UsageError(*(start - 1) + " needs a value");
            ++start;
        }
    }
    const bool dashes = start != arguments.end() && *start == "--";
    command.program->assign(start + (dashes ? 1 : 0), arguments.end());
    arguments.erase(start, arguments.end());
}

void add_option(CLI::App &parser, const Option &option) {
    const auto store = [&option](const CLI::results_t &values) {
        for (const std::string &text : values)
            std::visit(Store{option, text.substr(0, text.find('\0'))}, option.target);
        if (option.given != nullptr)
            *option.given = true;
        return true;
    };
    if (bool *const *flag = std::get_if<bool *>(&option.target)) {
        parser.add_flag_callback(option.name, [flag = *flag] { *flag = true; });
        return;
    }
    CLI::Option *added = parser.add_option(option.name, store)->required(option.required);
    if (!std::holds_alternative<Arguments *>(option.target))
        added->take_last();
    else if (is_positional(option))
        added->expected(1, -1)->allow_extra_args();
    else
        added->take_all();
}

// Returns false if the user asked for help.
bool parse(const Description &command, Arguments arguments) {
    if (command.program != nullptr)
        split_off_program(command, arguments);
    CLI::App parser;
    for (const Option &option : command.options)
        add_option(parser, option);
    // CLI11 takes "[a,b]" for a list of two. A NUL, which no argument holds, keeps it whole.
    for (std::string &argument : arguments)
        if (argument.ends_with(']'))
            argument += '\0';
    std::reverse(arguments.begin(), arguments.end());
    try {
        parser.parse(arguments);
    } catch (const CLI::CallForHelp &) {
        return false;
    } catch (const CLI::ExtrasError &) {
        const std::string extra = parser.remaining().at(0);
        throw UsageError(fmt::format(
            "{} '{}'", extra.starts_with('-') ? "unknown option" : "unexpected argument",
            extra.c_str()));
    } catch (const CLI::ParseError &error) {
        throw UsageError(error.what());
    }
    return true;
}

int run(Command &command, const Arguments &arguments) {
    const Description description = command.describe();
    try {
        const std::string text = help(description); // Before parsing changes the defaults.
        int status = 0;
        if (parse(description, arguments))
            status = command.run();
        else
            print(text);
        flush_output();
        return status;
    } catch (const UsageError &error) {
        warn(error.what());
        fmt::print(stderr, "Try 'papifast {} --help'.\n", description.name);
        return description.usage_status;
    } catch (const std::exception &error) {
        warn(error.what());
        return description.failure_status;
    }
}

int dispatch(Arguments arguments) {
    if (arguments.empty()) {
        std::fputs(overview().c_str(), stderr);
        return usage_status;
    }
    if (arguments[0] == "help" && arguments.size() > 1)
        arguments = {arguments[1], "--help"};
    const std::string name = arguments[0];
    if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
        print(name == "--version" ? "papifast " PAPIFAST_VERSION "\n" : overview());
        flush_output();
        return 0;
    }
    Arguments names;
    for (const auto &command : registered_commands()) {
        names.push_back(command->describe().name);
        if (names.back() == name)
            return run(*command, {arguments.begin() + 1, arguments.end()});
    }
    warn(fmt::format("'{}' is not a command; use one of {}", name, fmt::join(names, ", ")));
    std::fputs("Try 'papifast --help'.\n", stderr);
    return usage_status;
}

} // namespace
} // namespace papifast

int main(int argc, char **argv) {
    try {
        return papifast::dispatch({argv + std::min(argc, 1), argv + argc});
    } catch (const std::exception &error) {
        papifast::warn(error.what());
        return 1;
    }
}
