// The fixture of the tests that need the simulated PMU.
#pragma once

#include "comparison.hpp"

#include <gtest/gtest.h>

namespace preload {

class OnSimulator : public testing::Test {
protected:
    void SetUp() override { SKIP_WITHOUT(simulated_rig()); }
};

} // namespace preload
