#include "views/open.h"

#include "attach/served.h"
#include "views/descriptors.h"
#include "views/forwarded.h"
#include "views/life.h"
#include "views/parking.h"
#include "views/retests.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MULTIPLEXED_FORMAT = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    /* PAPI keeps a set's attributes in one array, and another set's many kilobytes away. */
    LARGEST_ATTRIBUTE_STRIDE = 1024,
};

static const char not_understood[] = "its events were opened in a way that is not understood";

static bool is_multiplexed(const struct open_request *request) {
    const struct perf_event_attr *attribute = request->attribute;
    return request->leader_fd == -1 && attribute->disabled && !attribute->pinned &&
           attribute->read_format == MULTIPLEXED_FORMAT;
}

static bool is_pinned_leader(const struct open_request *request) {
    const struct perf_event_attr *attribute = request->attribute;
    return request->leader_fd == -1 && attribute->disabled && attribute->pinned &&
           attribute->read_format == PERF_FORMAT_GROUP;
}

static bool is_member(const struct open_request *request) {
    const struct perf_event_attr *attribute = request->attribute;
    return request->leader_fd != -1 && !attribute->disabled && !attribute->read_format;
}

static bool is_core_event(const struct perf_event_attr *attribute) {
    struct encoding encoding = encoding_of(attribute);
    return !encoding_is_software(&encoding);
}

bool open_may_sample(void) {
    return thread.call && served.sees_every_call;
}

static const char *why_forward(const struct open_request *request) {
    const struct perf_event_attr *attribute = request->attribute;
    bool raw = attribute->type == PERF_TYPE_RAW || attribute->type >= PERF_TYPE_MAX;
    if (request->pid == -1 || request->cpu != -1)
        return "it is CPU-wide, or bound to one CPU";
    if (request->pid != 0)
        return "it is attached to a process or thread";
    if (attribute->inherit)
        return "child tasks inherit it";
    if (attribute->sample_period && (!open_may_sample() || is_multiplexed(request)))
        return "it has an overflow handler or a profile";
    if (raw && arch_event_is_topdown(attribute->config))
        return "it has a topdown or slots event";
    if (request->flags || attribute->enable_on_exec ||
        !(is_pinned_leader(request) || is_member(request) || is_multiplexed(request)))
        return not_understood;
    return NULL;
}

static long open_as(const struct open_request *request, unsigned long more_flags) {
    return syscall(SYS_perf_event_open, request->attribute, request->pid, request->cpu,
                   request->leader_fd, request->flags | more_flags);
}

/* PAPI enables and disables each new pinned group to see that it gets counters, though some PAPI 5
 * does not. It is far cheaper to open the leader enabled. */
static bool begins_test(const struct open_request *request) {
    struct call *call = thread.call;
    if (!call || !is_pinned_leader(request) ||
        served.papi.version < PAPI_VERSION_NUMBER(6, 0, 0, 0))
        return false;
    retests_note_leader(call);
    return !retests_are_skipped(call);
}

/* Close-on-exec keeps a parked group from holding counters in the next program. Where the kernel
 * refuses what we add, PAPI gets the answer to its own request. */
static long open_for_us(const struct open_request *request, bool *enabled) {
    struct perf_event_attr *attribute = request->attribute;
    uint64_t config1 = attribute->config1;
    bool disabled = attribute->disabled;
    int saved_errno = errno;
    /* Asking in vain can cost the fixed instruction counter. */
    if (is_core_event(attribute) && (~config1 & arch_user_access_bits()) &&
        !trust_why_no_user_reads())
        attribute->config1 |= arch_user_access_bits();
    *enabled = begins_test(request);
    attribute->disabled = disabled && !*enabled;
    long fd = open_as(request, PERF_FLAG_FD_CLOEXEC);
    bool added = *enabled || attribute->config1 != config1;
    attribute->config1 = config1;
    attribute->disabled = disabled;
    if (likely(fd >= 0))
        return fd;
    *enabled = false;
    if (added) {
        errno = saved_errno;
        fd = open_as(request, PERF_FLAG_FD_CLOEXEC);
    }
    if (fd < 0 && errno == EINVAL) {
        errno = saved_errno;
        fd = open_as(request, 0);
    }
    return fd;
}

/* Before it sets an option, PAPI opens this event to see that it may, and closes it at once. */
static bool only_asks_permission(const struct open_request *request) {
    const struct perf_event_attr *attribute = request->attribute;
    return !attribute->size && !attribute->disabled && request->leader_fd == -1 &&
           attribute->type == PERF_TYPE_HARDWARE && attribute->config == PERF_COUNT_HW_INSTRUCTIONS;
}

/* Disabled, it needs no counter and costs less. */
static long ask_permission(const struct open_request *request) {
    request->attribute->disabled = true;
    long fd = open_as(request, 0);
    request->attribute->disabled = false;
    descriptor_note_reused((int)fd);
    return fd;
}

/* The descriptor whose set this event joins, or -1. */
static int predecessor(const struct open_request *request, const struct last_open *last) {
    if (request->leader_fd != -1)
        return request->leader_fd;
    uintptr_t stride = (uintptr_t)request->attribute - last->attribute;
    return is_multiplexed(request) && stride && stride <= LARGEST_ATTRIBUTE_STRIDE ? last->fd : -1;
}

/* A set has a view as a whole or not at all. */
static const char *why_not_join(const struct descriptor *earlier) {
    if (!earlier || !earlier->view)
        return earlier && earlier->forward_reason ? earlier->forward_reason : not_understood;
    if (view_has_started(earlier->view) || !view_is_mine(earlier->view))
        return not_understood;
    return earlier->view->group.count == GROUP_CAPACITY ? "it has more than 48 native events"
                                                        : NULL;
}

/* PAPI 7.0 and older would read an attached or CPU-wide event from the caller's own counter. */
static bool papi_would_misread(const struct open_request *request) {
    return request->pid != 0 && !request->attribute->sample_period;
}

/* PAPI neither reads such an event in user space, nor pauses it for a handler. */
static bool is_left_to_the_kernel(const struct open_request *request) {
    return (request->pid != 0 || request->attribute->inherit) && !request->attribute->sample_period;
}

/* Whose counters a forwarded set takes. A CPU's pinned events go before any thread's. */
static void note_competition(struct descriptor *entry, const struct open_request *request) {
    int saved_errno = errno;
    if (request->pid == -1) {
        entry->competes = !request->attribute->pinned;
        entry->counted = NULL;
    } else {
        entry->counted = request->pid ? life_owner_of(request->pid) : thread.owner;
        entry->competes = entry->counted || syscall(SYS_tgkill, getpid(), request->pid, 0) == 0;
    }
    errno = saved_errno;
}

static bool add_to_view(struct owner *owner, struct descriptor *entry, int fd, int earlier_fd,
                        const struct open_request *request) {
    /* Until it has started, a view is its opener's alone. */
    struct view *view = descriptor_view(earlier_fd);
    if (earlier_fd == -1) {
        struct hold hold;
        lock_take(&owner->lock, &hold);
        view = view_create(owner, is_multiplexed(request) ? &multiplexed_kind : &pinned_kind);
        lock_release(&hold);
    }
    if (view) {
        store_relaxed(entry->event, (uint8_t)view->group.count);
        group_add(&view->group, fd, request->attribute);
        store_release(entry->view, view);
    }
    return view != NULL;
}

static long open_event(const struct open_request *request) {
    static const char no_memory[] = "there was no memory to track it";
    if (only_asks_permission(request))
        return ask_permission(request);
    struct owner *owner = life_owner();
    if (!owner)
        return open_as(request, 0);
    /* PAPI tests that each new event gets a counter. */
    parking_yield(owner);
    if (request->pid > 0)
        parking_yield(life_owner_of(request->pid));

    int earlier_fd = predecessor(request, &owner->last_open);
    const char *reason = why_forward(request);
    if (!reason && earlier_fd != -1)
        reason = why_not_join(descriptor_find(earlier_fd));
    bool enabled = false;
    long fd = reason ? open_as(request, 0) : open_for_us(request, &enabled);
    owner->last_open.attribute = 0;
    if (fd < 0)
        return fd;

    descriptor_note_reused((int)fd);
    struct descriptor *entry = table_find_or_make(DESCRIPTORS, (int)fd);
    if (!reason && (!entry || !add_to_view(owner, entry, (int)fd, earlier_fd, request)))
        reason = no_memory;
    if (reason)
        descriptor_forward(earlier_fd, reason);
    struct descriptor *leader = request->leader_fd == -1 ? entry : descriptor_find(earlier_fd);
    if (leader)
        leader->untested = request->attribute->pinned || request->leader_fd != -1;
    if (!entry)
        return fd;

    entry->forward_reason = reason;
    entry->opened_enabled = enabled;
    entry->wants_decoy = !reason || papi_would_misread(request);
    entry->is_hardware = is_core_event(request->attribute);
    if (reason && earlier_fd == -1)
        note_competition(entry, request);
    if (reason && is_left_to_the_kernel(request))
        forwarded_chain(entry, (int)fd, earlier_fd, request->attribute, request->pid == 0);
    else if (reason && descriptor_known(earlier_fd))
        descriptor_unchain(descriptor_find(earlier_fd));
    if (is_multiplexed(request))
        owner->last_open = (struct last_open){(uintptr_t)request->attribute, (int)fd};
    return fd;
}

long hooked_open(const struct open_request *request) {
    struct call *call = thread.call;
    life_notice_fork();
    if (call_is(call, CALL_REPLAY))
        return call->view->group.fds[call->quiet.opens++ % call->view->group.count];
    int errno_before = errno;
    long fd = open_event(request);
    retests_note_open(call, fd, request->leader_fd, errno_before);
    return fd;
}

/* PAPI reopens a set inside PAPI_start if another was touched last. */
int hooked_close(int fd) {
    struct descriptor *entry = descriptor_known(fd);
    if (!entry)
        return close(fd);
    life_notice_fork();
    struct call *call = thread.call;
    const struct view *view = load_relaxed(entry->view);
    if (call_is(call, CALL_REPLAY) && view == call->view)
        return 0;
    retests_note_close(call, view);
    if (call_is(call, CALL_START) || call_is(call, CALL_QUIET))
        call_become_start(call, true);
    if (thread.owner)
        thread.owner->last_open.attribute = 0;
    descriptor_forget(fd, entry);
    return close(fd);
}
