#include "views/open.h"

#include "config/settings.h"
#include "kernel/probes.h"
#include "stats/sweep.h"
#include "views/call.h"
#include "views/descriptors.h"
#include "views/life.h"
#include "views/parking.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MULTIPLEXED_FORMAT = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    /* PAPI keeps a set's attributes in one array, and another set's many kilobytes away. */
    LARGEST_ATTRIBUTE_STRIDE = 1024,
};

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

static enum papifast_reason why_forward(const struct open_request *request) {
    const struct perf_event_attr *attribute = request->attribute;
    bool raw = attribute->type == PERF_TYPE_RAW || attribute->type >= PERF_TYPE_MAX;
    if (request->pid == -1 || request->cpu != -1)
        return PAPIFAST_REASON_CPU_WIDE;
    if (request->pid != 0)
        return PAPIFAST_REASON_ATTACHED;
    if (attribute->inherit)
        return PAPIFAST_REASON_INHERITED;
    if (attribute->sample_period) /* Its pages can be wrong once the kernel has throttled it. */
        return PAPIFAST_REASON_OVERFLOW;
    if (raw && arch_event_is_topdown(attribute->config))
        return PAPIFAST_REASON_TOPDOWN;
    if (request->flags || attribute->enable_on_exec ||
        !(is_pinned_leader(request) || is_member(request) || is_multiplexed(request)))
        return PAPIFAST_REASON_NOT_UNDERSTOOD;
    return PAPIFAST_REASON_NONE;
}

static long open_as(const struct open_request *request, unsigned long more_flags) {
    return syscall(SYS_perf_event_open, request->attribute, request->pid, request->cpu,
                   request->leader_fd, request->flags | more_flags);
}

/* Close-on-exec keeps a parked group from holding counters in the next program. Where the kernel
 * refuses what we add, PAPI gets the answer to its own request. */
static long open_for_us(const struct open_request *request) {
    struct perf_event_attr *attribute = request->attribute;
    uint64_t config1 = attribute->config1;
    int saved_errno = errno;
    /* Asking in vain can cost the fixed instruction counter. */
    if (is_core_event(attribute) && (~config1 & arch_user_access_bits()) &&
        !trust_why_no_user_reads())
        attribute->config1 |= arch_user_access_bits();
    long fd = open_as(request, PERF_FLAG_FD_CLOEXEC);
    bool added = attribute->config1 != config1;
    attribute->config1 = config1;
    if (fd < 0 && added) {
        errno = saved_errno;
        fd = open_as(request, PERF_FLAG_FD_CLOEXEC);
    }
    if (fd < 0 && errno == EINVAL) {
        errno = saved_errno;
        fd = open_as(request, 0);
    }
    return fd;
}

/* The descriptor whose set this event joins, or -1. */
static int predecessor(const struct open_request *request) {
    if (request->leader_fd != -1)
        return request->leader_fd;
    uintptr_t stride = (uintptr_t)request->attribute - thread.last_attribute;
    return is_multiplexed(request) && stride && stride <= LARGEST_ATTRIBUTE_STRIDE ? thread.last_fd
                                                                                   : -1;
}

/* A set has a view as a whole or not at all. */
static enum papifast_reason why_not_join(const struct descriptor *earlier) {
    if (!earlier || !earlier->view)
        return earlier && earlier->forward_reason ? earlier->forward_reason
                                                  : PAPIFAST_REASON_NOT_UNDERSTOOD;
    if (view_has_started(earlier->view) || !view_is_mine(earlier->view))
        return PAPIFAST_REASON_NOT_UNDERSTOOD;
    return earlier->view->group.count == GROUP_CAPACITY ? PAPIFAST_REASON_TOO_MANY_EVENTS
                                                        : PAPIFAST_REASON_NONE;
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

static bool add_to_view(struct descriptor *entry, int fd, int earlier_fd,
                        const struct open_request *request) {
    struct view *view = descriptor_view(earlier_fd);
    if (earlier_fd == -1) {
        struct hold hold;
        lock_take(&thread.owner->lock, &hold);
        view =
            view_create(thread.owner, is_multiplexed(request) ? &multiplexed_kind : &pinned_kind);
        lock_release(&hold);
    }
    if (!view || !view_grow(view, fd, request->attribute))
        return false;
    store_relaxed(entry->event, (uint8_t)(view->group.count - 1));
    store_release(entry->view, view);
    return true;
}

static void note_open(int fd, int earlier_fd, const struct open_request *request,
                      enum papifast_reason reason) {
    descriptor_note_reused(fd);
    struct descriptor *entry = table_find_or_make(DESCRIPTORS, fd);
    if (!reason && (!entry || !add_to_view(entry, fd, earlier_fd, request)))
        reason = PAPIFAST_REASON_NO_MEMORY;
    if (reason)
        descriptor_forward(earlier_fd, reason);
    struct descriptor *leader = request->leader_fd == -1 ? entry : descriptor_find(earlier_fd);
    if (leader)
        leader->untested = request->attribute->pinned || request->leader_fd != -1;
    if (!entry)
        return;
    entry->forward_reason = reason;
    entry->follows = earlier_fd != -1;
    entry->is_generic = request->attribute->type == PERF_TYPE_HARDWARE;
    if (reason && earlier_fd == -1)
        note_competition(entry, request);
}

static long open_event(const struct open_request *request) {
    if (!life_owner())
        return open_as(request, 0);
    /* PAPI tests that each new event gets a counter. */
    parking_yield(thread.owner);
    if (request->pid > 0)
        parking_yield(life_owner_of(request->pid));
    bool begins_set = request->attribute->pinned || is_multiplexed(request);
    if (is_core_event(request->attribute) && (begins_set || request->leader_fd != -1))
        probe_keep_reads_allowed();

    int earlier_fd = predecessor(request);
    enum papifast_reason reason = why_forward(request);
    if (!reason && earlier_fd != -1)
        reason = why_not_join(descriptor_find(earlier_fd));
    long fd = reason ? open_as(request, 0) : open_for_us(request);
    thread.last_attribute = fd >= 0 && is_multiplexed(request) ? (uintptr_t)request->attribute : 0;
    thread.last_fd = (int)fd;
    if (fd >= 0)
        note_open((int)fd, earlier_fd, request, reason);
    return fd;
}

long hooked_open(const struct open_request *request) {
    struct call *call = thread.call;
    life_notice_fork();
    if (unlikely(settings.sweep))
        sweep_displace(request->attribute, request->pid);
    if (call_is(call, CALL_QUIET))
        return call->view->group.fds[call->opens++ % call->view->group.count];
    return open_event(request);
}

/* PAPI reopens a set inside PAPI_start if another was touched last. */
int hooked_close(int fd) {
    struct call *call = thread.call;
    if (!descriptor_known(fd))
        return close(fd);
    life_notice_fork();
    if (call_is_quiet_on(call, descriptor_view(fd)))
        return 0;
    if (call_is(call, CALL_START))
        call->reopened = true;
    thread.last_attribute = 0;
    descriptor_note_reused(fd);
    return close(fd);
}
