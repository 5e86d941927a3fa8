/* Another tool's preload. Its wrappers work only once its constructor has run, and the one of dlsym
 * makes no tail call, like DMTCP's. No header declares these here, so one signature does for all.
 */
typedef long function(long, long, long, long, long, long, long);
void *dlvsym(void *handle, const char *name, const char *version);

#define EACH_CALL(X)                                                                               \
    X(dl_iterate_phdr)                                                                             \
    X(getpagesize)                                                                                 \
    X(secure_getenv)                                                                               \
    X(strcmp)                                                                                      \
    X(strlen)                                                                                      \
    X(memmem) X(syscall) X(mmap) X(mmap64) X(munmap) X(mprotect) X(madvise) X(pthread_key_create)

#define DEFINE_WRAPPER(name)                                                                       \
    static function *next_##name;                                                                  \
    long name(long a, long b, long c, long d, long e, long f, long g) {                            \
        return next_##name(a, b, c, d, e, f, g);                                                   \
    }
EACH_CALL(DEFINE_WRAPPER)

void *dlsym(void *handle, const char *name) {
    void *const next_object = (void *)-1;
    void *(*next)(void *, const char *) = dlvsym(next_object, "dlsym", "GLIBC_2.34");
    void *volatile found = next(handle, name);
    return found;
}

__attribute__((constructor)) static void find_all(void) {
#define FIND(name) next_##name = (function *)dlsym((void *)-1, #name);
    EACH_CALL(FIND)
}
