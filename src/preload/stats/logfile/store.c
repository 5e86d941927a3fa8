/* Puts a log into its directory, whole or not at all. */
#include "files.h"
#include "logfile.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_LINKS = 40, LONGEST_HOST = 64, TEMPORARY_NAME_SIZE = LOG_NAME_SIZE + 32 };

const char *log_error_text(int error) {
    if (error == LOG_FOREIGN_LINK)
        return "the path has a symbolic link that belongs to another user";
    return error == LOG_ALREADY_COLLECTED ? "another process has collected it" : strerror(error);
}

/* In a container, root's files can appear under another uid: the one that owns "/". */
static bool trusted(uid_t owner) {
    struct stat root;
    return owner == geteuid() || owner == 0 ||
           (file_stat(AT_FDCWD, "/", &root) && owner == root.st_uid);
}

/* Paths are too large for the stack of whichever thread calls exit. */
struct walk {
    int directory;
    unsigned links;
    char *rest; /* What is still to be walked: it ends where `path` does. */
    char path[2 * PAPIFAST_PATH_SIZE];
    char target[PAPIFAST_PATH_SIZE];
};

static int prepend(struct walk *walk, const char *path, size_t length) {
    if (length >= PAPIFAST_PATH_SIZE || length + 1 > (size_t)(walk->rest - walk->path))
        return ENAMETOOLONG;
    *--walk->rest = '/';
    walk->rest -= length;
    memcpy(walk->rest, path, length);
    if (walk->directory >= 0 && *path != '/')
        return 0;
    if (walk->directory >= 0)
        file_close(walk->directory);
    walk->directory = file_open(AT_FDCWD, *path == '/' ? "/" : ".", O_PATH);
    return walk->directory < 0 ? errno : 0;
}

static int follow(struct walk *walk, int link, uid_t owner) {
    if (!trusted(owner))
        return LOG_FOREIGN_LINK;
    if (++walk->links > MOST_LINKS)
        return ELOOP;
    ssize_t length = readlinkat(link, "", walk->target, sizeof walk->target);
    return length < 0 ? errno : prepend(walk, walk->target, (size_t)length);
}

static int descend(struct walk *walk, const char *name) {
    /* O_DIRECTORY sets off an automount, and refuses a link. */
    int next = file_open(walk->directory, name, O_PATH | O_DIRECTORY);
    if (next < 0 && errno == ENOENT && mkdirat(walk->directory, name, 0700) != 0 && errno != EEXIST)
        return errno;
    if (next < 0)
        next = file_open(walk->directory, name, O_PATH);
    if (next < 0)
        return errno;
    struct stat status;
    int error = ENOTDIR;
    if (!file_stat(next, "", &status)) {
        error = errno;
    } else if (S_ISLNK(status.st_mode)) {
        error = follow(walk, next, status.st_uid);
    } else if (S_ISDIR(status.st_mode)) {
        file_close(walk->directory);
        walk->directory = next;
        return 0;
    }
    file_close(next);
    return error;
}

int log_open_directory(const char *path, int *descriptor) {
    struct walk *walk = reserve_memory(sizeof *walk);
    if (!walk)
        return ENOMEM;
    walk->directory = -1;
    walk->rest = &walk->path[sizeof walk->path - 1];
    int error = prepend(walk, path, strnlen(path, PAPIFAST_PATH_SIZE));
    while (!error && *walk->rest) {
        const char *name = strsep(&walk->rest, "/");
        if (*name)
            error = descend(walk, name);
    }
    if (!error)
        *descriptor = walk->directory;
    else if (walk->directory >= 0)
        file_close(walk->directory);
    munmap(walk, sizeof *walk);
    return error;
}

/* The random id keeps apart runs with the same host and pid, as in containers. */
static void name_log(struct log_request *request) {
    char host[LONGEST_HOST + 1] = "host";
    const char *real_host = segment_process_string(request->segment.head, PROCESS_HOST);
    size_t length = 0;
    for (; length < LONGEST_HOST && real_host[length] && real_host[length] != '.'; length++) {
        char letter = real_host[length];
        bool plain = isascii(letter) && (isalnum(letter) || (letter == '-' && length > 0));
        host[length] = (char)(plain ? letter : '_');
        host[length + 1] = '\0';
    }
    char rank[24] = "";
    if (request->process.rank >= 0)
        snprintf(rank, sizeof rank, "-rank%" PRId32, request->process.rank);
    snprintf(request->name, sizeof request->name,
             "%s%s-%" PRIu32 "-%016" PRIx64 PAPIFAST_LOG_SUFFIX, host, rank, request->process.pid,
             request->process.id);
}

static void name_temporary(char *temporary, const char *name, uint32_t writer) {
    snprintf(temporary, TEMPORARY_NAME_SIZE, ".%s.%" PRIu32 ".tmp", name, writer);
}

static int write_file(int directory, const char *name, const char *bytes, size_t size) {
    if (!file_size_is_allowed(size))
        return errno;
    int file = file_open(directory, name, O_WRONLY | O_CREAT | O_EXCL);
    if (file < 0)
        return errno;
    int error = 0;
    for (size_t done = 0; done < size && !error;) {
        long written = TEMP_FAILURE_RETRY(syscall(SYS_write, file, bytes + done, size - done));
        if (written > 0)
            done += (size_t)written;
        else
            error = written < 0 ? errno : ENOSPC;
    }
    /* NFS reports a full disk only here. */
    return file_close(file) != 0 && !error && errno != EINTR ? errno : error;
}

static int publish(const struct log_request *request, const struct log_sink *log) {
    int directory = -1;
    int error = log_open_directory(request->directory, &directory);
    if (error)
        return error;
    char temporary[TEMPORARY_NAME_SIZE];
    if (!request->provisional) { /* The process may have been killed while it wrote. */
        name_temporary(temporary, request->name, request->process.pid);
        unlinkat(directory, temporary, 0);
    }
    name_temporary(temporary, request->name, (uint32_t)getpid());
    error = write_file(directory, temporary, log->bytes, log->size);
    if (!error &&
        (request->provisional ? linkat(directory, temporary, directory, request->name, 0)
                              : renameat(directory, temporary, directory, request->name)) != 0)
        error = errno;
    if (error || request->provisional)
        unlinkat(directory, temporary, 0);
    file_close(directory);
    return error;
}

static void map_journal(struct log_source *source, const char *path) {
    struct stat status;
    int file = file_open_own(path, O_RDONLY, &status);
    if (file < 0)
        return;
    void *journal = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (journal != MAP_FAILED) {
        source->journal = journal;
        source->journal_size = (size_t)status.st_size;
    }
    file_close(file);
}

static int encode_and_publish(const struct log_request *request, const struct log_source *source,
                              struct tally *scratch) {
    struct log_sink log = {.capacity = log_size_bound(source)};
    log.bytes = reserve_memory(log.capacity);
    if (!log.bytes)
        return ENOMEM;
    log_encode(&log, source, scratch);
    int error = log.overflowed ? EFBIG : publish(request, &log);
    munmap(log.bytes, log.capacity);
    return error;
}

int log_store(struct log_request *request) {
    struct {
        struct tally tallies[2];
        char journal_path[PAPIFAST_PATH_SIZE + sizeof PAPIFAST_JOURNAL_SUFFIX];
    } *scratch = reserve_memory(sizeof *scratch);
    if (!scratch)
        return ENOMEM;
    name_log(request);
    struct log_source source = {.segment = request->segment, .process = request->process};
    const char *segment = request->segment_path;
    if (segment) {
        snprintf(scratch->journal_path, sizeof scratch->journal_path, "%s" PAPIFAST_JOURNAL_SUFFIX,
                 segment);
        map_journal(&source, scratch->journal_path);
    }
    /* A segment goes before its journal: while it is there, the journal above was whole. */
    struct stat status;
    int error = segment && !file_stat(AT_FDCWD, segment, &status)
                    ? LOG_ALREADY_COLLECTED
                    : encode_and_publish(request, &source, scratch->tallies);
    if (!error && segment && !request->provisional) {
        unlink(segment);
        unlink(scratch->journal_path);
    }
    if (source.journal)
        munmap((void *)source.journal, source.journal_size);
    munmap(scratch, sizeof *scratch);
    return error;
}
