// Writes logs from the format header alone, with contents that a test knows exactly.
#pragma once

#include <papifast/log.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace log_writer {

using Strings = std::vector<std::string>;
using Counts = std::vector<std::int64_t>;
using Ticks = std::map<std::uint64_t, std::uint64_t>; // How many calls took each time.

template <typename T> std::string raw(const T &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

inline std::string raw(const Strings &strings) {
    std::string bytes;
    for (const std::string &text : strings)
        bytes.append(text).append(1, '\0');
    return bytes;
}

inline std::string raw(const Counts &counts) {
    std::string bytes;
    for (const std::int64_t count : counts)
        bytes += raw(count);
    return bytes;
}

// Makes the header's size and checksum right.
inline std::string sealed(std::string bytes) {
    papifast_log_header header;
    std::memcpy(&header, bytes.data(), sizeof header);
    header.size = bytes.size();
    std::memcpy(bytes.data(), &header, sizeof header);
    const auto *start = reinterpret_cast<const Bytef *>(bytes.data());
    header.checksum = static_cast<std::uint32_t>(
        crc32_z(0, start + PAPIFAST_LOG_CHECKED_FROM, bytes.size() - PAPIFAST_LOG_CHECKED_FROM));
    std::memcpy(bytes.data(), &header, sizeof header);
    return bytes;
}

inline std::string section(std::uint32_t type, const std::string &payload) {
    std::string bytes =
        raw(papifast_section{type, static_cast<std::uint32_t>(payload.size())}) + payload;
    bytes.resize(papifast_padded(bytes.size()));
    return bytes;
}

class Writer {
public:
    // A tick is a nanosecond, unless a test changes the rate.
    explicit Writer(std::uint32_t pid = 100, std::int32_t rank = -1) {
        process.id = process.pid = pid;
        process.rank = rank;
        process.start_unix_ns = 1'700'000'000'000'000'000;
        process.run_ns = process.ticks_per_second = 1'000'000'000;
        process.timer_ticks = 9;
        process.slow_ns = 10'000;
        process.papi_version = 0x07010000;
        process.sample = 1;
    }

    Writer &add(std::uint32_t type, const std::string &payload) {
        sections_ += section(type, payload);
        in_interval_ = in_interval_ || type == PAPIFAST_SECTION_INTERVAL;
        return *this;
    }

    Writer &command(const Strings &words) { return add(PAPIFAST_SECTION_COMMAND, raw(words)); }

    Writer &tag(const std::string &name, const std::string &value) {
        return add(PAPIFAST_SECTION_TAG, raw(Strings{name, value}));
    }

    Writer &module(std::uint32_t id, const std::string &path, const std::string &build_id = {}) {
        papifast_module head{id, static_cast<std::uint32_t>(build_id.size()), {}};
        std::copy(build_id.begin(), build_id.end(), head.build_id);
        return add(PAPIFAST_SECTION_MODULE, raw(head) + raw(Strings{path}));
    }

    // Without a code, as the first release wrote it.
    Writer &set(std::uint32_t tier, const std::string &reason,
                const std::map<std::string, std::int64_t> &totals, std::uint32_t code = 0) {
        std::string payload = raw(papifast_set{tier, static_cast<std::uint32_t>(totals.size())});
        Strings strings{reason};
        for (const auto &[event, total] : totals) {
            payload += raw(total);
            strings.push_back(event);
        }
        return add(PAPIFAST_SECTION_SET, payload + raw(strings) + (code != 0 ? raw(code) : ""));
    }

    Writer &thread(std::uint32_t tid, const std::string &name = "app", std::uint64_t slow = 0) {
        papifast_thread head{tid, 1, slow, {}};
        name.copy(head.name, sizeof head.name - 1);
        return add(PAPIFAST_SECTION_THREAD, raw(head));
    }

    // Belongs to the last interval, or else to the last thread.
    Writer &calls(std::uint16_t call, std::uint16_t tier, const Ticks &ticks,
                  std::uint64_t untimed = 0) {
        papifast_histogram head{call, tier, 0, untimed, 0, 0, 0, 0};
        std::map<unsigned, std::uint64_t> buckets;
        for (const auto &[time, count] : ticks) {
            buckets[papifast_bucket(time)] += count;
            head.timed += count;
            head.sum_ticks += time * count;
            head.min_ticks = ticks.begin()->first;
            head.max_ticks = time;
        }
        head.calls += head.timed;
        head.buckets = static_cast<std::uint32_t>(buckets.size());
        std::string payload = raw(head);
        for (const auto &[bucket, count] : buckets)
            payload += raw(papifast_entry(bucket, count));
        return add(in_interval_ ? PAPIFAST_SECTION_INTERVAL_HISTOGRAM : PAPIFAST_SECTION_HISTOGRAM,
                   payload);
    }

    Writer &reads(const Ticks &ticks) {
        return calls(PAPIFAST_CALL_READ, PAPIFAST_TIER_USER, ticks);
    }

    Writer &slow_read(std::uint64_t ticks, std::uint16_t causes, std::uint32_t module = 0,
                      std::uint64_t address = 0x1234, std::uint16_t tier = PAPIFAST_TIER_USER) {
        const papifast_slow_call head{ticks,  5000, process.pid, 1, PAPIFAST_CALL_READ, tier,
                                      causes, 1};
        return add(PAPIFAST_SECTION_SLOW_CALL, raw(head) + raw(papifast_frame{address, module, 0}));
    }

    // Of the first set, from a start to a stop in module 1. At address 0 it is "other".
    Writer &region(std::uint64_t address, std::uint64_t count, std::uint64_t ticks,
                   const Counts &totals, Counts overhead = {}) {
        papifast_region head{0,
                             0,
                             PAPIFAST_CALL_START,
                             PAPIFAST_CALL_STOP,
                             {address, 1, 0},
                             {address + 16, 1, 0},
                             count,
                             ticks};
        if (address == 0)
            head.flags = PAPIFAST_REGION_OTHER;
        else if (!overhead.empty())
            head.flags = PAPIFAST_REGION_ESTIMATED;
        overhead.resize(totals.size());
        return add(PAPIFAST_SECTION_REGION, raw(head) + raw(totals) + raw(overhead));
    }

    Writer &interval(std::uint64_t start_ns, std::uint64_t duration_ns,
                     std::uint64_t resident = 1 << 20) {
        return add(PAPIFAST_SECTION_INTERVAL,
                   raw(papifast_interval{start_ns, duration_ns, resident}));
    }

    std::string bytes() const {
        papifast_log_header header{{}, PAPIFAST_LOG_VERSION, 0, 0, flags, 0};
        std::memcpy(header.magic, PAPIFAST_LOG_MAGIC, sizeof header.magic);
        const Strings strings{host, "/opt/app", "0.1.0", "", job};
        return sealed(raw(header) + section(PAPIFAST_SECTION_PROCESS, raw(process) + raw(strings)) +
                      sections_);
    }

    papifast_process process{};
    std::uint32_t flags = 0;
    std::string host = "node1";
    std::string job;

private:
    std::string sections_;
    bool in_interval_ = false;
};

// Has every kind of section that the first release wrote.
inline Writer example(std::uint32_t pid = 100, std::int32_t rank = -1) {
    Writer log(pid, rank);
    log.command({"./app", "two words"}).tag("size", "4").module(1, "/opt/app", "id");
    log.set(PAPIFAST_TIER_USER, "all in user space",
            {{"PAPI_TOT_CYC", 2000}, {"PAPI_TOT_INS", 3000}});
    log.thread(pid, "main", 1).reads({{20, 50}, {40, 49}, {50'000, 1}});
    log.slow_read(50'000, PAPIFAST_CAUSE_FIRST_CALL | PAPIFAST_CAUSE_MIGRATION, 1);
    log.thread(pid + 1, "worker").calls(PAPIFAST_CALL_START, PAPIFAST_TIER_SYSCALL, {{900, 2}}, 6);
    log.interval(0, 500'000'000).reads({{20, 50}, {50'000, 1}});
    log.interval(500'000'000, 500'000'000).reads({{40, 49}});
    return log;
}

} // namespace log_writer
