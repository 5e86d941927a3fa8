#include "sweep/catalog.hpp"

#include "compare/text_file.hpp"
#include "doctor/dependencies.hpp"

#include <fmt/format.h>
#include <papi.h>
#include <perfmon/pfmlib_perf_event.h>

#include <csignal>
#include <dlfcn.h>
#include <stdexcept>

namespace papifast::sweep {
namespace {

constexpr int oldest_major = 5;
constexpr int newest_major = 9;
constexpr int minors = 10;

void *find(void *library, const char *name) {
    void *function = dlsym(library, name);
    if (!function)
        throw std::runtime_error(fmt::format("{}; name a libpapi with --papi", dlerror()));
    return function;
}

#define FIND(library, name) reinterpret_cast<decltype(&(name))>(find(library, #name))

void *load(const std::string &path) {
    return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
}

void *load_papi(const std::string &library, const std::string &program) {
    if (!library.empty()) {
        void *papi = load(library);
        return papi ? papi : throw std::runtime_error(fmt::format("--papi: {}", dlerror()));
    }
    std::vector<std::string> candidates;
    if (const auto file = doctor::read_elf(program))
        for (const doctor::ElfFile &needed : doctor::find_dependencies(*file, false).libraries)
            if (needed.soname.starts_with("libpapi.so"))
                candidates.push_back(needed.path);
    candidates.emplace_back("libpapi.so");
    for (int major = newest_major; major >= oldest_major; --major) {
        for (int minor = minors - 1; minor >= 0; --minor)
            candidates.push_back(fmt::format("libpapi.so.{}.{}", major, minor));
        candidates.push_back(fmt::format("libpapi.so.{}", major));
    }
    for (const std::string &path : candidates)
        if (void *papi = load(path))
            return papi;
    throw std::runtime_error("found no libpapi.so to list the events; load PAPI's module, or name "
                             "its library with --papi");
}

// PAPI accepts only its own version, and cannot be asked for it beforehand.
void initialise(void *papi) {
    // A thread that a component starts must not take the signals that the runs wait for.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int status = PAPI_EINVAL;
    for (int version = oldest_major * minors;
         status == PAPI_EINVAL && version / minors <= newest_major; ++version)
        status = FIND(papi, PAPI_library_init)(
            PAPI_VERSION_NUMBER(version / minors, version % minors, 0, 0));
    sigprocmask(SIG_SETMASK, &before, nullptr);
    if (status < 0)
        throw std::runtime_error(fmt::format("PAPI cannot start: {}; papifast doctor may tell why",
                                             FIND(papi, PAPI_strerror)(status)));
}

// Each of PAPI's kinds of derived event, as postfix. "#" is the CPU's cycles a second.
std::string formula_of(const PAPI_event_info_t &info, int megahertz) {
    const auto fold = [&](unsigned first, char operation) {
        std::string text = fmt::format("N{}", first);
        for (unsigned i = first + 1; i < info.count; ++i)
            text += fmt::format("|N{}|{}", i, operation);
        return text;
    };
    const std::string_view kind = info.derived;
    std::string formula = kind == "NOT_DERIVED" || kind == "DERIVED_CMPD" ? "N0"
                          : kind == "DERIVED_ADD"                         ? fold(0, '+')
                          : kind == "DERIVED_SUB"                         ? fold(0, '-')
                          : kind == "DERIVED_PS"                          ? "N1|#|*|N0|/"
                          : kind == "DERIVED_ADD_PS" ? fold(1, '+') + "|#|*|N0|/"
                                                     : info.postfix;
    for (std::size_t at; (at = formula.find('#')) != std::string::npos;)
        formula.replace(at, 1, fmt::format("|{}000000|", megahertz));
    return formula;
}

std::string text_of(const char *text) {
    return std::string(compare::trim(text ? text : "", " \n", " .\n"));
}

std::vector<pfm_event_attr_info_t> masks_of(void *pfm, const pfm_event_info_t &event) {
    std::vector<pfm_event_attr_info_t> masks;
    const auto describe = FIND(pfm, pfm_get_event_attr_info);
    for (int i = 0; i < event.nattrs; ++i) {
        pfm_event_attr_info_t mask{};
        if (describe(event.idx, i, PFM_OS_PERF_EVENT_EXT, &mask) == PFM_SUCCESS &&
            mask.type == PFM_ATTR_UMASK)
            masks.push_back(mask);
    }
    return masks;
}

// The event's, and then that of each mask in the name.
std::string describe(void *pfm, int index, const std::string &name) {
    pfm_event_info_t event{};
    if (FIND(pfm, pfm_get_event_info)(index, PFM_OS_PERF_EVENT_EXT, &event) != PFM_SUCCESS)
        return {};
    std::string text = text_of(event.desc);
    const std::string parts = compare::lowered(name) + ':';
    for (const pfm_event_attr_info_t &mask : masks_of(pfm, event))
        if (parts.find(':' + compare::lowered(mask.name) + ':') != std::string::npos)
            text += ": " + text_of(mask.desc);
    return text;
}

} // namespace

Catalog::Catalog(const std::string &library, const std::string &program)
    : papi_(load_papi(library, program)),
      // The copy that PAPI uses, where it exports one.
      pfm_(dlsym(papi_, "pfm_initialize") ? papi_ : load("libpfm.so.4")) {
    initialise(papi_);
    if (!pfm_ || FIND(pfm_, pfm_initialize)() != PFM_SUCCESS)
        throw std::runtime_error("libpfm4 cannot start; papifast doctor may tell why");
}

std::vector<Event> Catalog::presets() const {
    // PAPI_event_info_t has grown from 7 to 23 KB; only its start is the same in all versions.
    std::vector<PAPI_event_info_t> room(32);
    const PAPI_event_info_t &info = room.front();
    const PAPI_hw_info_t *hardware = FIND(papi_, PAPI_get_hardware_info)();
    std::vector<Event> events;
    int code = PAPI_PRESET_MASK;
    for (int step = PAPI_ENUM_FIRST; FIND(papi_, PAPI_enum_event)(&code, step) == PAPI_OK;
         step = PAPI_ENUM_EVENTS) {
        if (FIND(papi_, PAPI_get_event_info)(code, room.data()) != PAPI_OK)
            continue;
        Event &event = events.emplace_back(Event{info.symbol, text_of(info.long_descr)});
        event.formula = formula_of(info, hardware ? hardware->cpu_max_mhz : 0);
        if (info.count == 0)
            event.obstacle = "PAPI does not define it for this CPU";
        for (unsigned i = 0; i < info.count; ++i) {
            const std::optional<Event> operand = native(info.name[i]);
            if (!operand || !operand->obstacle.empty())
                event.obstacle = fmt::format("libpfm4 cannot encode {}", info.name[i]);
            event.operands.push_back(operand ? operand->operands.front() : Counter{});
        }
        if (event.formula == "N0" && info.count == 1)
            event.operands.front().name = event.name;
    }
    return events;
}

std::vector<Event> Catalog::natives() const {
    std::vector<Event> events;
    const auto add = [&](const std::string &name) {
        std::optional<Event> event = native(name);
        if (event && event->operands.front().encoding.type != PERF_TYPE_TRACEPOINT)
            events.push_back(std::move(*event));
    };
    // A newer libpfm4 knows more PMUs than this header does.
    for (int id = 0; id < 4 * PFM_PMU_MAX; ++id) {
        pfm_pmu_info_t pmu{};
        if (FIND(pfm_, pfm_get_pmu_info)(pfm_pmu_t(id), &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type == PFM_PMU_TYPE_UNCORE)
            continue;
        for (int index = pmu.first_event; index != -1;
             index = FIND(pfm_, pfm_get_event_next)(index)) {
            pfm_event_info_t event{};
            if (FIND(pfm_, pfm_get_event_info)(index, PFM_OS_PERF_EVENT_EXT, &event) != PFM_SUCCESS)
                continue;
            const std::string name = fmt::format("{}::{}", pmu.name, event.name);
            const std::vector<pfm_event_attr_info_t> masks = masks_of(pfm_, event);
            if (masks.empty())
                add(name);
            for (const pfm_event_attr_info_t &mask : masks)
                add(name + ':' + mask.name);
        }
    }
    return events;
}

std::optional<Event> Catalog::native(const std::string &name) const {
    std::vector<perf_event_attr> room(8); // A newer libpfm4 may know a larger one.
    const perf_event_attr &found = room.front();
    pfm_perf_encode_arg_t argument{};
    argument.attr = room.data();
    const int status = FIND(pfm_, pfm_get_os_event_encoding)(name.c_str(), PFM_PLM3,
                                                             PFM_OS_PERF_EVENT_EXT, &argument);
    if (status == PFM_ERR_NOTFOUND || status == PFM_ERR_ATTR || status == PFM_ERR_INVAL)
        return std::nullopt;
    const Encoding encoding{found.type,    found.config,        found.config1,
                            found.config2, !found.exclude_user, !found.exclude_kernel};
    Event event{name, {}, {{name, encoding}}};
    if (status != PFM_SUCCESS)
        event.obstacle = fmt::format("libpfm4 says: {}", FIND(pfm_, pfm_strerror)(status));
    else if (argument.cpu >= 0 || found.exclude_host)
        event.obstacle = "a sweep counts the program's own threads, not a CPU or a guest";
    else
        event.description = describe(pfm_, argument.idx, name);
    return event;
}

} // namespace papifast::sweep
