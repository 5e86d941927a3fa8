#include "stats/recorder.h"

SPARSE struct recorder recorder;

struct log_sink notes_open(size_t limit) {
    size_t size = recorder.head->notes_size;
    return (struct log_sink){(char *)recorder.head->notes, limit, size, size > limit};
}

bool notes_commit(const struct log_sink *sink) {
    if (!sink->overflowed)
        store_release(recorder.head->notes_size, (uint32_t)sink->size);
    return !sink->overflowed;
}
