// What the tests of the ways into PAPI share.
#pragma once

#include "preload/libraries.hpp"
#include "preload/on_simulator.hpp"

#include <gtest/gtest.h>

namespace ways {

using namespace preload;
using support::operator+;

inline std::string built(const std::string &name) {
    return build_path("test/ways/" + name);
}

class WithArchives : public OnSimulator {
protected:
    void SetUp() override {
        OnSimulator::SetUp();
        if (!exists(built("caller-fixed")))
            GTEST_SKIP() << "libpapi.a or libpfm.a was not found";
    }
};

// Every letter of programs/sequence.c but handles, overflow and raw clones.
inline const std::string most_features = "sedmtoabfguck";

// A set with an overflow handler may be left to PAPI, whose own user-space reads are no oracle.
inline const std::string by_read = "-r";

inline const std::string skips_papi = "reached through its entries; start and stop skip PAPI";
inline const std::string runs_papi = "reached through its entries; start and stop run through PAPI";
inline const std::string exports_alone =
    "reached through the exports alone, as its entries are not redirected: ";
inline const std::string not_reached = "not reached, as its entries are not redirected: ";

inline Conditions verbose(const Conditions &conditions = simulator()) {
    return conditions.with({{"PAPIFAST_VERBOSE", "1"}});
}

inline Conditions with_sequence(const Arguments &command, Conditions conditions = simulator()) {
    conditions.sequence = command;
    return conditions;
}

// A libpapi that is itself deeply bound would bypass the simulator, so it is loaded before.
inline Conditions with_papi_loaded() {
    Conditions conditions = simulator();
    conditions.preloads.push_back(linked_papi().path);
    return conditions;
}

// PAPIFAST_VERBOSE says this once, of an object whose name ends so.
inline void expect_way(const Outcome &outcome, const std::string &object, const std::string &way) {
    EXPECT_EQ(occurrences(outcome.err, object + ": " + way), 1) << way << '\n' << outcome;
}

// See programs/crowd.h.
constexpr int crowd = 4;

inline void require_fast_crowd(const Report &report) {
    for (int thread = 0; thread < crowd; ++thread)
        require_user_tier(report, "hot" + std::to_string(thread));
}

// Copies a program, to be changed.
inline std::string copy_into(const TempDir &directory, const std::string &path) {
    if (!run({{"cp", path, directory.path()}}).ok())
        throw std::runtime_error("cannot copy " + path);
    return directory / path.substr(path.rfind('/') + 1);
}

} // namespace ways
