#include "descriptors/open.h"

#include "descriptors/rivals.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MULTIPLEXED_FORMAT = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    LARGEST_ATTRIBUTE = 512,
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

static const char *why_forward(const struct open_request *request) {
    const struct perf_event_attr *attribute = request->attribute;
    bool raw = attribute->type == PERF_TYPE_RAW || attribute->type >= PERF_TYPE_MAX;
    if (request->pid == -1 || request->cpu != -1)
        return "it is CPU-wide, or bound to one CPU";
    if (request->pid != 0)
        return "it is attached to a process or thread";
    if (attribute->inherit)
        return "child tasks inherit it";
    if (attribute->sample_period)
        return "it has an overflow handler or a profile";
    if (raw && arch_event_is_topdown(attribute->config))
        return "it has a topdown or slots event";
    if (request->flags || attribute->size > LARGEST_ATTRIBUTE || attribute->enable_on_exec ||
        !(is_pinned_leader(request) || is_member(request) || is_multiplexed(request)))
        return not_understood;
    return NULL;
}

static long open_as(const struct open_request *request, const void *attribute,
                    unsigned long more_flags) {
    return syscall(SYS_perf_event_open, attribute, request->pid, request->cpu, request->leader_fd,
                   request->flags | more_flags);
}

/* Close-on-exec keeps a parked group from holding counters in the next program. Where the kernel
 * refuses what we add, PAPI gets the answer to its own request. */
static long open_for_us(const struct open_request *request) {
    const struct perf_event_attr *attribute = request->attribute;
    int saved_errno = errno;
    long fd = -1;
    if (is_core_event(attribute) && (~attribute->config1 & arch_user_access_bits())) {
        union {
            struct perf_event_attr attribute;
            char bytes[LARGEST_ATTRIBUTE];
        } copy = {0};
        memcpy(&copy, attribute, attribute->size ? attribute->size : PERF_ATTR_SIZE_VER0);
        copy.attribute.config1 |= arch_user_access_bits();
        fd = open_as(request, &copy, PERF_FLAG_FD_CLOEXEC);
    }
    if (fd < 0) {
        errno = saved_errno;
        fd = open_as(request, attribute, PERF_FLAG_FD_CLOEXEC);
    }
    if (fd < 0 && errno == EINVAL) {
        errno = saved_errno;
        fd = open_as(request, attribute, 0);
    }
    return fd;
}

/* The descriptor whose set this event joins, if it joins one. */
static struct descriptor *predecessor(const struct open_request *request) {
    if (request->leader_fd != -1)
        return table_find(request->leader_fd);
    uintptr_t stride = (uintptr_t)request->attribute - thread.last_open.attribute;
    bool follows = is_multiplexed(request) && stride && stride <= LARGEST_ATTRIBUTE_STRIDE;
    return follows ? table_find(thread.last_open.fd) : NULL;
}

/* A set is virtual as a whole or not at all. */
static const char *why_not_join(const struct descriptor *earlier) {
    if (!earlier->group)
        return earlier->forward_reason ? earlier->forward_reason : not_understood;
    if (earlier->group->facts.first_start_ns || !group_is_mine(earlier->group))
        return not_understood;
    return earlier->group->count == GROUP_CAPACITY ? "it has more than 48 native events" : NULL;
}

/* PAPI 7.0 and older would read an attached or CPU-wide event from the caller's own counter. */
static bool papi_would_misread(const struct open_request *request) {
    return request->pid != 0 && !request->attribute->sample_period;
}

long open_event(const struct open_request *request) {
    const char *reason = why_forward(request);
    struct descriptor *earlier = predecessor(request);
    if (!reason && earlier)
        reason = why_not_join(earlier);
    else if (!reason && request->leader_fd != -1)
        reason = not_understood;

    long fd = reason ? open_as(request, request->attribute, 0) : open_for_us(request);
    thread.last_open.attribute = 0;
    if (fd < 0)
        return fd;
    thread.testing_schedule = request->attribute->pinned || request->leader_fd != -1;

    /* An entry in use belongs to a descriptor that was closed behind PAPI's back. */
    struct descriptor *entry = table_find_or_make((int)fd);
    if (entry && entry->group)
        group_dissolve(entry->group, not_understood);

    struct group *group = earlier ? earlier->group : NULL;
    if (!reason && !earlier && entry)
        group = group_create(is_multiplexed(request));
    if (!reason && (!group || !entry))
        reason = "there was no memory to track it";
    if (reason && group)
        group_dissolve(group, reason);
    if (!entry)
        return fd;

    entry->forward_reason = reason;
    entry->wants_decoy = !reason || papi_would_misread(request);
    entry->has_decoy = false;
    entry->counted_thread = 0;
    if (request->leader_fd == -1 && !earlier)
        rivals_note_open(entry, request);
    if (!reason) {
        store_relaxed(entry->lane, (uint8_t)group->count);
        group_add(group, (int)fd, request->attribute);
        store_release(entry->group, group);
    }
    if (is_multiplexed(request)) {
        thread.last_open.attribute = (uintptr_t)request->attribute;
        thread.last_open.fd = (int)fd;
    }
    return fd;
}
