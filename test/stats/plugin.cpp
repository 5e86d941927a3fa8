// C++ that a C program loads after it has used PAPI.
#include <cstdio>
#include <papi.h>
#include <pthread.h>
#include <unistd.h>

namespace {

int set_to_read = PAPI_NULL;

struct Witness {
    ~Witness() { std::puts("destructor ran"); }
};

void *await_cancel(void *) {
    const Witness witness;
    for (;;)
        pause();
}

void *leave(void *) {
    const Witness witness;
    pthread_exit(nullptr);
}

__attribute__((destructor)) void read_when_unloaded() {
    long long values[2];
    if (set_to_read != PAPI_NULL)
        PAPI_read(set_to_read, values);
}

} // namespace

extern "C" void end_threads(int) {
    pthread_t thread;
    pthread_create(&thread, nullptr, await_cancel, nullptr);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
    pthread_create(&thread, nullptr, leave, nullptr);
    pthread_join(thread, nullptr);
}

extern "C" void read_now_and_at_exit(int set) {
    long long values[2];
    PAPI_read(set, values);
    set_to_read = set;
}
