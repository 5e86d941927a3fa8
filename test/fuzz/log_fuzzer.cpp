// libFuzzer's target. For a longer run: build/test/fuzz/log_fuzzer DIRECTORY_OF_LOGS
#include "../report/log_writer.hpp"
#include "log/log.hpp"

#include <cstdlib>

namespace {

using namespace papifast;

void check(bool holds) {
    if (!holds)
        std::abort();
}

// What the rest of the command takes for granted about any log that was accepted.
void check_promises(const Log &log) {
    for (const auto &[key, histogram] : log.histograms) {
        check(key.call < PAPIFAST_CALLS && key.tier < PAPIFAST_TIERS);
        check(histogram.timed <= histogram.calls);
        check(histogram.timed == 0 || (histogram.min_ns <= histogram.quantile(0.5) &&
                                       histogram.quantile(0.5) <= histogram.quantile(0.99) &&
                                       histogram.quantile(0.99) <= histogram.max_ns));
    }
    for (const EventSet &set : log.sets)
        check(set.events.size() == set.totals.size());
    for (const Thread &thread : log.threads)
        for (const SlowCall &call : thread.slow_calls) {
            check(!call.frames.empty());
            for (const papifast_frame &frame : call.frames)
                check(frame.module_id == 0 || log.modules.contains(frame.module_id));
        }
    for (const Thread &thread : log.threads)
        for (const Region &region : thread.regions) {
            check(region.totals.size() == log.sets.at(region.set).events.size());
            check(region.overhead.empty() || region.overhead.size() == region.totals.size());
            check(region.begin_call < PAPIFAST_CALLS && region.end_call < PAPIFAST_CALLS);
            for (const papifast_frame &frame : {region.begin, region.end})
                check(frame.module_id == 0 || log.modules.contains(frame.module_id));
        }
    PackedHistograms packed;
    packed.merge(log.histograms);
    check(packed.unpack() == log.histograms);
}

bool accepts(std::string_view bytes) {
    try {
        check_promises(parse_log(bytes));
        return true;
    } catch (const LogError &) {
        return false;
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t *data, std::size_t size) {
    const std::string bytes(data, data + size);
    // A mutation almost never keeps the checksum right, and would then test nothing behind it.
    if (!accepts(bytes) && size >= sizeof(papifast_log_header))
        accepts(log_writer::sealed(bytes));
    return 0;
}
