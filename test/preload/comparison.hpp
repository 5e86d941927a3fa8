// Runs one program with stock PAPI and with papifast, and requires the same output.
#pragma once

#include "support/support.hpp"

#include <string>

namespace preload {

using namespace support;

// A run whose stderr holds "fact NAME VALUE" lines.
struct Report : Outcome {
    // Throws if the program did not report it.
    long operator[](const std::string &name) const;
};

struct Conditions {
    Environment environment = {}; // For both runs.
    Arguments preloads = {};      // The same; papifast goes first, or at `position`.
    size_t position = 0;
    std::string library = library_path();
    bool stock_rdpmc = false; // Lets stock PAPI leave its read() path on the simulator.
    Arguments sequence = {build_path("test/programs/sequence")}; // What compare_sequences runs.

    [[nodiscard]] Conditions with(const Environment &more) const;
    [[nodiscard]] Environment for_stock() const;
    [[nodiscard]] Environment for_fast() const;
};
Conditions simulator();
Conditions timing_simulator();
// The simulator under the host's own event names, among which are the software events.
Conditions native_simulator();

std::string program(const std::string &name);
Arguments scenario(const std::string &name, const Arguments &events = {}, long repeats = 100);

// Each of these throws, which fails the test, unless the program ends well and prints "end".
Report finish(const Arguments &arguments, const Environment &environment);
struct Comparison {
    Report stock;
    Report fast;
};
Comparison compare(const Arguments &arguments, const Conditions &conditions);
// Also throws unless the calls reported under that name were served by rdpmc alone.
Comparison compare_fast(const Arguments &arguments, const Conditions &conditions,
                        const std::string &name = "hot");
void require_user_tier(const Report &report, const std::string &name);

// Of the calls on hot sets, the least percentage that each seed must serve with rdpmc and no system
// call. The rest meet scripted reschedules or lost counters. A library that only forwards, or only
// serves PAPI's read(), serves no control: no start, stop, reset or accum.
struct HotShare {
    int reads = 60;
    int controls = 60;
};
// Random call sequences on the simulator. See programs/sequence.c for the letters.
std::vector<Comparison> compare_sequences(const Conditions &conditions, const std::string &features,
                                          int seeds, const Arguments &events, HotShare least = {});
const Arguments &skylake_events();

// Whether a PAPIFAST_VERBOSE line gives that tier, with those words in its reason.
bool announces(const Report &report, const std::string &tier, const std::string &reason = "");
// What papifast wrote to stderr.
std::vector<std::string> messages(const Report &report);

// A number from the test's environment, for longer runs than CI's.
long effort(const char *variable, long otherwise);

} // namespace preload
