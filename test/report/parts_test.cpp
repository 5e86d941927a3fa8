// The reader, the histograms, the timeline and the text helpers, called directly.
#include "input/duration.hpp"
#include "log/log.hpp"
#include "log_writer.hpp"
#include "render/format.hpp"
#include "render/svg.hpp"
#include "render/terminal.hpp"
#include "render/text.hpp"
#include "report/timeline.hpp"

extern "C" {
#include "config/parse.h"
}

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace {

using namespace papifast;
using namespace log_writer;

std::string refusal(const std::string &bytes) {
    try {
        parse_log(bytes);
        return "accepted";
    } catch (const LogError &error) {
        return error.what();
    }
}

using Cases = std::vector<std::pair<std::string, std::string>>;

void expect_equal(const Cases &cases) {
    for (const auto &[actual, expected] : cases)
        EXPECT_EQ(actual, expected);
}

TEST(Reader, RefusesEveryTruncationAndEveryFlippedBit) {
    const std::string good = example().bytes();
    ASSERT_EQ(refusal(good), "accepted");
    for (std::size_t size = 0; size < good.size(); ++size)
        ASSERT_TRUE(refusal(good.substr(0, size)).starts_with("truncated")) << size;
    for (std::size_t bit = 0; bit < good.size() * 8; ++bit) {
        std::string bad = good;
        bad[bit / 8] = static_cast<char>(bad[bit / 8] ^ 1 << bit % 8);
        ASSERT_NE(refusal(bad), "accepted") << bit;
    }
}

TEST(Reader, NamesTheRuleThatALogWithARightChecksumBreaks) {
    const auto with_histogram = [](papifast_histogram head, const std::string &entries) {
        return Writer().thread(1).add(PAPIFAST_SECTION_HISTOGRAM, raw(head) + entries);
    };
    const std::string one = raw(papifast_entry(5, 1));
    Writer stopped_clock;
    stopped_clock.process.ticks_per_second = 0;
    const std::vector<std::pair<Writer, std::string>> cases{
        {stopped_clock, "clock rate is 0"},
        {Writer(1, -2), "rank is negative"},
        {Writer().add(PAPIFAST_SECTION_PROCESS, ""), "process section is misplaced"},
        {Writer().add(PAPIFAST_SECTION_TAG, "name"), "string has no end"},
        {Writer().add(PAPIFAST_SECTION_SET, raw(papifast_set{0, UINT32_MAX})), "shorter than"},
        {Writer().module(1, "a").module(1, "b"), "0 or repeated"},
        {Writer().reads({{1, 1}}), "has no thread"},
        {Writer().thread(1).reads({{1, 1}}).reads({{1, 1}}), "histogram is repeated"},
        {Writer().thread(1).calls(PAPIFAST_CALLS, 0, {}), "call or tier is unknown"},
        {Writer().thread(1).slow_read(1, 0, 7), "module is missing"},
        {Writer().interval(0, 10).interval(9, 10), "overlap"},
        {Writer().interval(UINT64_MAX, 1), "endless"},
        {with_histogram({0, 0, 1, 2, 2, 5, 5, 5}, one), "do not add up"},
        {with_histogram({0, 0, 1, 0, 1, 5, 5, 5}, one), "timed than made"},
        {with_histogram({0, 0, 1, 1, 1, 5, 6, 5}, one), "above its maximum"},
        {with_histogram({0, 0, 2, 2, 2, 10, 5, 5}, one + one), "out of order"},
    };
    for (const auto &[log, rule] : cases)
        EXPECT_NE(refusal(log.bytes()).find(rule), std::string::npos) << refusal(log.bytes());
}

TEST(Reader, SkipsSectionsOfALaterRelease) {
    const Log log = parse_log(Writer().thread(1).add(999, "later").reads({{7, 3}}).bytes());
    EXPECT_EQ(merged(log.histograms).calls, 3U);
}

// Random logs with different clocks, and the latency of every call in them.
std::vector<Histograms> random_logs(unsigned seed, std::vector<double> &latencies) {
    std::mt19937_64 random(seed);
    std::vector<Histograms> logs(1 + random() % 5);
    for (Histograms &histograms : logs) {
        Writer log;
        log.process.ticks_per_second = 25'000'000 + random() % 4'000'000'000;
        std::lognormal_distribution<double> draw(static_cast<double>(random() % 14), 2);
        Ticks ticks;
        for (std::uint64_t calls = 1 + random() % 400; calls > 0; --calls) {
            const double time = std::floor(std::min(draw(random), 1e10));
            ++ticks[static_cast<std::uint64_t>(time)];
            latencies.push_back(time * 1e9 / static_cast<double>(log.process.ticks_per_second));
        }
        histograms = parse_log(log.thread(1).reads(ticks).bytes()).histograms;
    }
    std::sort(latencies.begin(), latencies.end());
    return logs;
}

TEST(Histogram, MergedQuantilesAreWithinTwoPercentInAnyOrder) {
    for (unsigned seed = 0; seed < 200; ++seed) {
        std::vector<double> exact;
        const std::vector<Histograms> logs = random_logs(seed, exact);
        Histograms forward;
        PackedHistograms backward;
        for (std::size_t i = 0; i < logs.size(); ++i) {
            merge(forward, logs[i]);
            backward.merge(logs[logs.size() - 1 - i]);
        }
        const Histogram all = merged(forward);
        ASSERT_EQ(all.timed, exact.size()) << seed;
        ASSERT_TRUE(all.bins == merged(backward.unpack()).bins) << seed;
        for (const std::size_t thousandths : {0, 250, 500, 750, 990, 999, 1000}) {
            const std::size_t rank =
                std::max<std::size_t>(1, (thousandths * exact.size() + 999) / 1000);
            const double tolerance = thousandths % 1000 == 0 ? 1e-12 : 0.02;
            ASSERT_NEAR(all.quantile(static_cast<double>(thousandths) / 1000), exact[rank - 1],
                        exact[rank - 1] * tolerance)
                << "seed " << seed << ", quantile " << thousandths;
        }
    }
}

TEST(Timeline, KeepsEveryCallInFewSlots) {
    for (unsigned seed = 0; seed < 30; ++seed) {
        std::mt19937_64 random(seed);
        Timeline timeline;
        std::uint64_t made = 0;
        for (unsigned logs = 1 + seed % 4; logs > 0; --logs) {
            Writer log;
            const std::uint64_t step = 1000 + random() % 2'000'000'000;
            for (std::uint64_t i = 0, start = 0, count = 1 + random() % 600; i < count; ++i) {
                const std::uint64_t duration = step + random() % step;
                log.interval(start, duration).reads({{30, i + 1}});
                start += duration;
                made += i + 1;
            }
            timeline.add(parse_log(log.bytes()).intervals);
        }
        double shared = 0;
        std::uint64_t whole = 0;
        const std::vector<Timeline::Slot> slots = timeline.slots_to_draw();
        for (const Timeline::Slot &slot : slots) {
            shared += slot.calls[PAPIFAST_CALL_READ];
            whole += merged(slot.histograms).calls;
        }
        ASSERT_LE(slots.size(), 256U) << seed;
        ASSERT_EQ(whole, made) << seed;
        ASSERT_NEAR(shared, static_cast<double>(made), 0.01) << seed;
    }
}

TEST(Text, UsersTextStaysText) {
    expect_equal({
        {escape_terminal("a\x1b[2J\n\xc2\x9b"), R"(a\x1b[2J\x0a\xc2\x9b)"},
        {escape_terminal("é 日本 \xff \xe2\x82 \xed\xa0\x80"),
         R"(é 日本 \xff \xe2\x82 \xed\xa0\x80)"},
        {escape_html("<a b=\"c\">&'"), "&lt;a b=&quot;c&quot;&gt;&amp;&#39;"},
        {escape_terminal("a\xe2\x80\x8f\xe2\x80\xa8"), R"(a\xe2\x80\x8f\xe2\x80\xa8)"},
        {std::to_string(display_width("e\u0301\U0001f600日\xff")), "6"},
        {shortened("日本語日本", 10), "日本語日本"},
        {shortened("日本語日本", 8), "日本..."},
        {escape_csv("plain"), "plain"},
        {escape_csv("a,\"b\""), R"("a,""b""")"},
        {escape_csv(" =1+1"), "' =1+1"},
        {escape_csv("@x"), "'@x"},
        {Table{{{"a"}, {"b", Table::right}}, {{"日本", "1"}, {"\t", "22"}}}.text(),
         "a      b\n日本   1\n\\x09  22\n"},
    });
}

TEST(Text, NumbersAreShortAndRoundIntoTheRightUnit) {
    expect_equal({
        {format_duration(0), "0 ns"},
        {format_duration(41.66), "41.7 ns"},
        {format_duration(999.4), "999 ns"},
        {format_duration(999.6), "1 us"},
        {format_duration(-2.5e6), "-2.5 ms"},
        {format_duration(150e9), "2.5 min"},
        {format_duration(NAN), "-"},
        {format_count(999), "999"},
        {format_count(UINT64_MAX), "18,446,744,073,709,551,615"},
        {format_quantity(12345), "12.3k"},
        {format_bytes(1010 * 1024), "1010 KiB"},
    });
}

TEST(Text, DurationsNeedANumberAndAKnownUnit) {
    const std::map<std::string, std::int64_t> cases{{"500ns", 500},
                                                    {" 20 US ", 20'000},
                                                    {"1.5ms", 1'500'000},
                                                    {"2", 2'000'000'000},
                                                    {"1m", 60'000'000'000},
                                                    {".5H", 1'800'000'000'000},
                                                    {"3 seconds", 3'000'000'000},
                                                    {"1 us usec", -1},
                                                    {"", -1},
                                                    {"ms", -1},
                                                    {"-1s", -1},
                                                    {"1 day", -1},
                                                    {"nan", -1},
                                                    {"1e30s", -1}};
    for (const auto &[text, ns] : cases)
        EXPECT_EQ(papifast::parse_duration(text).value_or(std::chrono::nanoseconds(-1)).count(), ns)
            << text;
}

TEST(Text, DurationsAreReadAsTheLibraryReadsThem) {
    for (const std::string number : {"0", "7", "20.", "1000.0", "86400"})
        for (const char *unit : {"ns", "us", "\u00b5s", "\u03bcS", " MS", "\ts\n"}) {
            const std::string time = number + unit;
            std::uint64_t ns = 1;
            ASSERT_TRUE(::parse_duration(parse_trim(time.c_str()), nullptr, &ns)) << time;
            EXPECT_EQ(papifast::parse_duration(time), std::chrono::nanoseconds(ns)) << time;
        }
}

TEST(Axis, AnyRangeGetsAFewTicks) {
    const double ends[] = {std::nan(""), -HUGE_VAL, -1e300, -3, 0,    1e-320,
                           1e-9,         0.7,       1,      42, 1e18, 1.7e308};
    for (const double low : ends)
        for (const double high : ends)
            for (const Axis &axis :
                 {Axis::linear(low, high, format_quantity),
                  Axis::logarithmic(low, high, format_quantity), Axis::elapsed(high)})
                ASSERT_TRUE(axis.low() < axis.high() && !axis.ticks().empty() &&
                            axis.ticks().size() <= 12)
                    << low << " to " << high;
}

} // namespace
