#include "sweep/batches.hpp"

extern "C" {
#include "stats/sweep_group.h"
}

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace papifast::sweep {
namespace {

std::string explain(int error, const Encoding &encoding) {
    if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV)
        return "this machine has no counter for it";
    if (error == EACCES || error == EPERM)
        return encoding.kernel ? "counting the kernel needs kernel.perf_event_paranoid=1 or less"
                               : "the kernel denies it; papifast doctor may tell why";
    return fmt::format("the kernel refuses it ({})", std::strerror(error));
}

// Empty if they all count at once, opened as the library will open them.
std::string try_out(const std::vector<Counter> &counters) {
    if (counters.size() > SWEEP_MOST_EVENTS)
        return fmt::format("it takes more than {} counters", int(SWEEP_MOST_EVENTS));
    std::vector<sweep_event> events;
    events.reserve(counters.size());
    for (const auto &[name, one] : counters)
        events.push_back({one.type, one.config, one.config1, one.config2, one.user, one.kernel});
    sweep_group group{};
    if (!sweep_group_open(&group, events.data(), unsigned(events.size()))) {
        const int error = errno;
        return counters.size() > 1 && (error == EINVAL || error == ENOSPC)
                   ? "the kernel refuses its native events together"
                   : explain(error, counters.back().encoding);
    }
    sweep_reading reading{};
    const bool counts = sweep_group_read(&group, &reading) && reading.running == reading.enabled;
    sweep_group_close(&group);
    return counts ? "" : "no counter is free for it, or this kind of core has none";
}

// Returns the obstacle, if there is one.
std::string try_to_add(Batch &batch, Event event) {
    std::vector<Counter> counters = batch.counters;
    for (Counter &operand : event.operands) {
        const auto same = std::ranges::find(counters, operand.encoding, &Counter::encoding);
        if (same == counters.end())
            counters.push_back(operand);
        else
            operand.name = same->name;
    }
    std::string obstacle = counters.size() > batch.counters.size() ? try_out(counters) : "";
    if (obstacle.empty()) {
        batch.counters = std::move(counters);
        batch.events.push_back(std::move(event));
    }
    return obstacle;
}

} // namespace

std::string Batch::setting() const {
    std::string text;
    for (const auto &[name, one] : counters)
        text += fmt::format("{}{:x}:{:x}:{:x}:{:x}:{:d}:{:d}:{}", text.empty() ? "" : ",", one.type,
                            one.config, one.config1, one.config2, one.user, one.kernel, name);
    return text;
}

std::vector<Batch> make_batches(std::vector<Event> &events) {
    // Older ones are as good as full, and thousands of events must not try them all.
    constexpr std::size_t open_batches = 8;
    std::vector<Batch> batches;
    for (Event &event : events) {
        Batch alone;
        if (event.obstacle.empty())
            event.obstacle = try_to_add(alone, event);
        if (!event.obstacle.empty())
            continue;
        auto batch = batches.end() - std::ptrdiff_t(std::min(batches.size(), open_batches));
        while (batch != batches.end() && !try_to_add(*batch, event).empty())
            ++batch;
        if (batch == batches.end())
            batches.push_back(std::move(alone));
    }
    return batches;
}

} // namespace papifast::sweep
