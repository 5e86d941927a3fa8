// A directory of logs, and ways to check what `papifast report` makes of it.
#pragma once

#include "log_writer.hpp"
#include "support/support.hpp"

#include <gtest/gtest.h>

#include <sstream>

using namespace log_writer;
using namespace support;

using Values = std::map<std::string, std::string>;

// Tables are compared without their alignment.
inline void expect_words(const std::string &text, const Strings &phrases) {
    std::istringstream words(text);
    std::string squeezed;
    for (std::string word; words >> word;)
        squeezed.append(word).append(" ");
    for (const std::string &phrase : phrases)
        EXPECT_TRUE(contains(squeezed, phrase)) << "no \"" << phrase << "\" in\n" << text;
}

// Each value by its path, such as "calls.0.tier"; "calls.#" is the length of that list.
inline Values json_values(const std::string &json) {
    const Outcome flat = run({{"python3", source_path("test/report/flatten_json.py")}, {}, json});
    EXPECT_TRUE(flat.ok()) << flat;
    Values values;
    for (const std::string &line : lines(flat.out))
        values[line.substr(0, line.find('\t'))] = line.substr(line.find('\t') + 1);
    return values;
}

class Report : public testing::Test {
protected:
    void save(const Writer &log) {
        write_file(logs_ / (std::to_string(saved_++) + ".pflog"), log.bytes());
    }

    static Outcome papifast(Arguments arguments) {
        arguments.insert(arguments.begin(), tool_path());
        return run({arguments, {{"LC_ALL", "C"}}});
    }

    // The output of a report that must succeed.
    std::string report(Arguments options) const {
        options.insert(options.begin(), {"report", logs_.path()});
        const Outcome outcome = papifast(options);
        EXPECT_TRUE(outcome.ok()) << outcome;
        return outcome.out;
    }

    void expect_json(Arguments options, const Values &expected) const {
        options.emplace_back("--format=json");
        Values actual = json_values(report(options));
        for (const auto &[path, value] : expected)
            EXPECT_EQ(actual[path], value) << path;
    }

    TempDir logs_;

private:
    int saved_ = 0;
};
