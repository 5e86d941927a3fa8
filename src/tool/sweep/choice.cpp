#include "sweep/choice.hpp"

#include "compare/text_file.hpp"
#include "render/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fnmatch.h>
#include <map>
#include <numeric>
#include <set>
#include <sstream>
#include <stdexcept>

namespace papifast::sweep {
namespace {

using compare::lowered;

constexpr std::size_t longest_name = 255;

std::string without_pmu(const std::string &name) {
    const std::size_t end = name.find("::");
    return end == std::string::npos ? name : name.substr(end + 2);
}

std::size_t edit_distance(const std::string &from, const std::string &to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t changed = diagonal + (letter != to[i - 1]);
            diagonal = row[i];
            row[i] = std::min({changed, row[i] + 1, row[i - 1] + 1});
        }
    }
    return row.back();
}

class Chooser {
public:
    explicit Chooser(const Catalog &catalog)
        : catalog_(catalog), presets_(catalog.presets()), natives_(catalog.natives()) {
        // Of libpfm4's names for one event, a pattern takes the first: PAGE-FAULTS, say.
        std::stable_partition(natives_.begin(), natives_.end(), [](const Event &one) {
            return !one.name.starts_with("perf::PERF_COUNT_");
        });
    }

    void take(const std::string &item) {
        const std::string word = lowered(item);
        if (word == "presets") {
            if (!take_matches(presets_, "*"))
                throw std::runtime_error("PAPI defines no preset for this CPU; give --events all, "
                                         "or names such as perf::PAGE-FAULTS");
        } else if (word == "all") {
            take_matches(natives_, "*");
        } else if (item.find_first_of("*?[") != std::string::npos) {
            const bool presets = take_matches(presets_, item);
            if (!take_matches(natives_, item) && !presets)
                refuse("no event matches", item);
        } else {
            take_name(item);
        }
    }

    std::vector<Event> chosen() && { return std::move(chosen_); }

private:
    void add(const Event &event) {
        if (names_.insert(lowered(event.name)).second)
            chosen_.push_back(event);
    }

    void take_name(const std::string &name) {
        const auto preset = std::ranges::find(presets_, lowered(name),
                                              [](const Event &one) { return lowered(one.name); });
        if (preset != presets_.end())
            add(*preset);
        else if (const std::optional<Event> event = catalog_.native(name))
            add(*event);
        else
            refuse("no event is named", name);
    }

    bool take_matches(const std::vector<Event> &events, const std::string &pattern) {
        const auto matches = [&](const std::string &name) {
            return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
        };
        bool any = false;
        for (const Event &event : events) {
            if (event.operands.empty() ||
                !(matches(event.name) || matches(without_pmu(event.name))))
                continue;
            any = true;
            if (names_.contains(lowered(event.name)))
                continue;
            const auto first =
                &events == &natives_ && event.obstacle.empty()
                    ? places_.emplace(event.operands.front().encoding, chosen_.size()).first->second
                    : chosen_.size();
            if (first == chosen_.size())
                add(event);
            else if (std::ranges::count(chosen_[first].aliases, event.name) == 0)
                chosen_[first].aliases.push_back(event.name);
        }
        return any;
    }

    [[noreturn]] void refuse(const char *cause, const std::string &item) const {
        constexpr std::size_t most_names = 3;
        const std::string wanted = lowered(without_pmu(item));
        std::multimap<std::size_t, std::string> ranked;
        for (const std::vector<Event> *events : {&presets_, &natives_})
            for (const Event &event : *events) {
                const std::string name = lowered(without_pmu(event.name));
                const bool holds_it = name.find(wanted) != std::string::npos;
                ranked.emplace(holds_it ? 1 : edit_distance(wanted, name), event.name);
            }
        std::vector<std::string> nearest;
        for (auto at = ranked.begin(); at != ranked.end() && nearest.size() < most_names; ++at)
            nearest.push_back(at->second);
        throw std::runtime_error(fmt::format("--events: {} '{}' on this CPU; the nearest are {}",
                                             cause, item, fmt::join(nearest, ", ")));
    }

    const Catalog &catalog_;
    std::vector<Event> presets_;
    std::vector<Event> natives_;
    std::vector<Event> chosen_;
    std::set<std::string> names_;
    std::map<Encoding, std::size_t> places_; // In `chosen_`, of those that patterns took.
};

} // namespace

std::vector<Event> choose(const Catalog &catalog, const std::vector<std::string> &lists) {
    Chooser chooser(catalog);
    for (std::string list : lists) {
        std::ranges::replace(list, ',', ' ');
        std::istringstream items(list);
        for (std::string item; items >> item;) {
            if (item.size() > longest_name)
                throw std::runtime_error(
                    fmt::format("--events: '{}' is longer than {} bytes; put commas between names",
                                shortened(item, 40), longest_name));
            chooser.take(item);
        }
    }
    std::vector<Event> events = std::move(chooser).chosen();
    if (events.empty())
        throw std::runtime_error(
            "--events: the list is empty; give names, patterns, presets or all");
    return events;
}

} // namespace papifast::sweep
