// The validating reader. Nothing in a file is trusted, even when its checksum is right.
#include "log/log.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace papifast {
namespace {

static_assert(std::endian::native == std::endian::little, "logs are read without byte swaps");

// Far beyond what the library writes; it bounds the memory that a run of empty strings can take.
constexpr std::size_t most_arguments = 1 << 20;

// A broken rule, to which parse_log adds the place.
struct Violation {
    const char *rule;
};

void require(bool holds, const char *rule) {
    if (!holds)
        throw Violation{rule};
}

class Cursor {
public:
    explicit Cursor(std::string_view bytes) : rest_(bytes) {}

    std::size_t left() const { return rest_.size(); }

    std::string_view bytes(std::uint64_t size) {
        require(size <= rest_.size(), "a section is shorter than its content");
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    template <typename T> T take() {
        T value;
        std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
        return value;
    }

    template <typename T> std::vector<T> array(std::uint32_t count) {
        const std::string_view taken = bytes(std::uint64_t{count} * sizeof(T));
        std::vector<T> values(count);
        if (count > 0)
            std::memcpy(values.data(), taken.data(), taken.size());
        return values;
    }

    std::string string() {
        const std::size_t length = rest_.find('\0');
        require(length != std::string_view::npos, "a string has no end");
        return std::string(bytes(length + 1).substr(0, length));
    }

private:
    std::string_view rest_;
};

void read_process(Cursor in, Log &log) {
    log.process = in.take<papifast_process>();
    require(log.process.ticks_per_second != 0, "the clock rate is 0");
    require(log.process.mode <= PAPIFAST_MODE_VERIFY, "the mode is unknown");
    require(log.process.ending <= PAPIFAST_ENDING_SIGNAL, "the kind of ending is unknown");
    require(log.process.rank >= -1, "the rank is negative");
    for (std::string *text :
         {&log.host, &log.executable, &log.papifast_version, &log.session, &log.job})
        *text = in.string();
}

void read_command(Cursor in, Log &log) {
    while (in.left() > 0) {
        require(log.command.size() < most_arguments, "the command has too many arguments");
        log.command.push_back(in.string());
    }
}

void read_tag(Cursor in, Log &log) {
    const std::string name = in.string();
    log.tags[name] = in.string();
}

void read_module(Cursor in, Log &log) {
    const auto head = in.take<papifast_module>();
    require(head.build_id_size <= PAPIFAST_MAX_BUILD_ID, "a build ID is too long");
    require(head.id != 0 && !log.modules.contains(head.id), "a module's number is 0 or repeated");
    log.modules[head.id] = {in.string(), {head.build_id, head.build_id + head.build_id_size}};
}

// For logs from before reasons had codes. Their texts are fixed, so this list never grows.
unsigned code_of_old_reason(const std::string &reason) {
    constexpr std::pair<const char *, papifast_reason> words[] = {
        {"every event can", PAPIFAST_REASON_READABLE},
        {"PAPIFAST_MODE=off", PAPIFAST_REASON_MODE_OFF},
        {"PAPIFAST_MODE", PAPIFAST_REASON_MODE_SYSCALL},
        {"software event", PAPIFAST_REASON_SOFTWARE_EVENT},
        {"another thread", PAPIFAST_REASON_OTHER_THREAD},
        {"mlock", PAPIFAST_REASON_MMAP_REFUSED},
        {"denied", PAPIFAST_REASON_READS_DENIED},
        {"inherit", PAPIFAST_REASON_INHERITED},
        {"attached", PAPIFAST_REASON_ATTACHED},
        {"CPU-wide", PAPIFAST_REASON_CPU_WIDE},
        {"short-lived", PAPIFAST_REASON_SHORT_LIVED},
        {"disagreed", PAPIFAST_REASON_DISAGREED},
        {"kind of core", PAPIFAST_REASON_CORES_DIFFER},
        {"overflow", PAPIFAST_REASON_OVERFLOW},
        {"software multiplexing", PAPIFAST_REASON_SOFTWARE_MULTIPLEXING},
        {"topdown", PAPIFAST_REASON_TOPDOWN},
        {"component", PAPIFAST_REASON_OTHER_COMPONENT},
        {"native events", PAPIFAST_REASON_TOO_MANY_EVENTS}};
    for (const auto &[word, code] : words)
        if (reason.find(word) != std::string::npos)
            return code;
    return PAPIFAST_REASON_NONE;
}

void read_set(Cursor in, Log &log) {
    const auto head = in.take<papifast_set>();
    require(head.tier < PAPIFAST_TIERS, "an event set's tier is unknown");
    EventSet set{head.tier, {}, {}, in.array<std::int64_t>(head.events)};
    set.reason = in.string();
    for (std::uint32_t i = 0; i < head.events; ++i)
        set.events.push_back(in.string());
    set.reason_code = in.left() > 0 ? in.take<std::uint32_t>() : code_of_old_reason(set.reason);
    log.sets.push_back(std::move(set));
}

void read_thread(Cursor in, Log &log) {
    const auto head = in.take<papifast_thread>();
    const std::string name(head.name, strnlen(head.name, sizeof head.name));
    log.threads.push_back({head.tid, head.threads, name, head.slow_calls});
}

void read_histogram(Cursor in, const Log &log, Histograms &owner) {
    const auto head = in.take<papifast_histogram>();
    require(head.call < PAPIFAST_CALLS && head.tier < PAPIFAST_TIERS,
            "a histogram's call or tier is unknown");
    require(head.timed <= head.calls, "more calls were timed than made");
    require(head.min_ticks <= head.max_ticks, "a histogram's minimum is above its maximum");
    require(!owner.contains({head.call, head.tier}), "a histogram is repeated");
    const auto entries = in.array<std::uint64_t>(head.buckets);
    std::uint64_t timed = 0;
    unsigned least = 0;
    for (const std::uint64_t entry : entries) {
        const unsigned bucket = papifast_entry_bucket(entry);
        require(bucket >= least && bucket < PAPIFAST_BUCKETS, "a bucket is out of order or range");
        require(papifast_entry_count(entry) != 0, "a bucket is empty");
        timed += papifast_entry_count(entry);
        least = bucket + 1;
    }
    require(timed == head.timed, "a histogram's buckets do not add up");
    owner[{head.call, head.tier}] =
        Histogram::from_ticks(head, entries, log.process.ticks_per_second);
}

void require_module(const papifast_frame &frame, const Log &log) {
    require(frame.module_id == 0 || log.modules.contains(frame.module_id),
            "a frame's module is missing");
}

double ns_of(std::uint64_t ticks, const Log &log) {
    return static_cast<double>(ticks) * (1e9 / static_cast<double>(log.process.ticks_per_second));
}

void read_slow_call(Cursor in, Log &log) {
    const auto head = in.take<papifast_slow_call>();
    require(head.call < PAPIFAST_CALLS && head.tier < PAPIFAST_TIERS,
            "a slow call's name or tier is unknown");
    require(head.frames >= 1 && head.frames <= PAPIFAST_MAX_FRAMES,
            "a slow call has no frame or too many");
    auto frames = in.array<papifast_frame>(head.frames);
    for (const papifast_frame &frame : frames)
        require_module(frame, log);
    log.threads.back().slow_calls.push_back({ns_of(head.ticks, log), head, std::move(frames)});
}

void read_region(Cursor in, Log &log) {
    const auto head = in.take<papifast_region>();
    require(head.set < log.sets.size(), "a region's set is missing");
    require(head.begin_call < PAPIFAST_CALLS && head.end_call < PAPIFAST_CALLS,
            "a region's call is unknown");
    require_module(head.begin, log);
    require_module(head.end, log);
    const auto events = static_cast<std::uint32_t>(log.sets[head.set].events.size());
    Region region{head, ns_of(head.ticks, log), in.array<std::int64_t>(events), {}};
    if ((head.flags & PAPIFAST_REGION_ESTIMATED) != 0)
        region.overhead = in.array<std::int64_t>(events);
    log.threads.back().regions.push_back(std::move(region));
}

void read_interval(Cursor in, Log &log) {
    const auto head = in.take<papifast_interval>();
    require(head.duration_ns != 0 && head.duration_ns <= UINT64_MAX - head.start_ns,
            "an interval is empty or endless");
    if (!log.intervals.empty())
        require(head.start_ns >= log.intervals.back().start_ns + log.intervals.back().duration_ns,
                "intervals overlap");
    log.intervals.push_back({head.start_ns, head.duration_ns, head.resident_bytes});
}

void read_section(std::uint32_t type, Cursor in, Log &log) {
    const bool is_first = log.process.ticks_per_second == 0;
    require(is_first == (type == PAPIFAST_SECTION_PROCESS), "the process section is misplaced");
    switch (type) {
    case PAPIFAST_SECTION_PROCESS:
        return read_process(in, log);
    case PAPIFAST_SECTION_COMMAND:
        return read_command(in, log);
    case PAPIFAST_SECTION_TAG:
        return read_tag(in, log);
    case PAPIFAST_SECTION_MODULE:
        return read_module(in, log);
    case PAPIFAST_SECTION_SET:
        return read_set(in, log);
    case PAPIFAST_SECTION_THREAD:
        return read_thread(in, log);
    case PAPIFAST_SECTION_HISTOGRAM:
        require(!log.threads.empty(), "a histogram has no thread");
        return read_histogram(in, log, log.threads.back().histograms);
    case PAPIFAST_SECTION_SLOW_CALL:
        require(!log.threads.empty(), "a slow call has no thread");
        return read_slow_call(in, log);
    case PAPIFAST_SECTION_INTERVAL:
        return read_interval(in, log);
    case PAPIFAST_SECTION_INTERVAL_HISTOGRAM:
        require(!log.intervals.empty(), "a histogram has no interval");
        return read_histogram(in, log, log.intervals.back().histograms);
    case PAPIFAST_SECTION_VERIFY:
        log.verify = in.take<papifast_verify>();
        return;
    case PAPIFAST_SECTION_REGION:
        require(!log.threads.empty(), "a region has no thread");
        return read_region(in, log);
    default:
        return; // A later release may add sections without changing the version.
    }
}

[[noreturn]] void damaged(std::string_view kind, std::string_view detail) {
    throw LogError(fmt::format("{} log: {}; copy it again, or repeat the run", kind, detail));
}

} // namespace

std::uint64_t check_log_header(std::string_view bytes) {
    const std::string_view magic = PAPIFAST_LOG_MAGIC;
    if (bytes.empty())
        damaged("truncated", "the file is empty");
    if (bytes.starts_with("\x1f\x8b"))
        throw LogError("not a papifast log: it is compressed; unpack it with gunzip");
    if (!magic.starts_with(bytes.substr(0, magic.size())))
        throw LogError("not a papifast log; give the " PAPIFAST_LOG_SUFFIX
                       " files that a run wrote, or their directory");
    if (bytes.size() < sizeof(papifast_log_header))
        damaged("truncated", "the file ends inside the header");
    const auto header = Cursor(bytes).take<papifast_log_header>();
    if (header.version > PAPIFAST_LOG_VERSION)
        throw LogError(fmt::format("log of version {}, which is newer than this papifast can read "
                                   "(version {}); use the papifast that wrote it",
                                   header.version, int{PAPIFAST_LOG_VERSION}));
    if (header.version == 0 || header.size < sizeof header)
        damaged("corrupt", "the header is impossible");
    if (header.size > PAPIFAST_LOG_MAX_SIZE)
        damaged("oversized", fmt::format("its header gives {} bytes, and the limit is {} MiB",
                                         header.size, PAPIFAST_LOG_MAX_SIZE >> 20));
    return header.size;
}

Log parse_log(std::string_view bytes) {
    const std::uint64_t size = check_log_header(bytes);
    if (bytes.size() < size)
        damaged("truncated", fmt::format("it has {} of {} bytes", bytes.size(), size));
    if (bytes.size() > size)
        damaged("corrupt", fmt::format("other data follows its {} bytes", size));
    Cursor in(bytes);
    const auto header = in.take<papifast_log_header>();
    const std::string_view checked = bytes.substr(PAPIFAST_LOG_CHECKED_FROM);
    if (crc32_z(0, reinterpret_cast<const Bytef *>(checked.data()), checked.size()) !=
        header.checksum)
        damaged("corrupt", "the checksum is wrong");

    Log log;
    log.incomplete = (header.flags & PAPIFAST_LOG_INCOMPLETE) != 0;
    std::size_t offset = 0;
    try {
        do {
            offset = bytes.size() - in.left();
            const auto section = in.take<papifast_section>();
            const std::string_view padded = in.bytes(papifast_padded(section.size));
            read_section(section.type, Cursor(padded.substr(0, section.size)), log);
        } while (in.left() > 0);
    } catch (const Violation &violation) {
        damaged("corrupt", fmt::format("{}, at byte {}", violation.rule, offset));
    }
    for (const Thread &thread : log.threads)
        merge(log.histograms, thread.histograms);
    return log;
}

} // namespace papifast
