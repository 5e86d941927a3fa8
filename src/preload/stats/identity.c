#include "stats/identity.h"

#include "base/message.h"
#include "base/system.h"
#include "config/settings.h"
#include "stats/logfile/files.h"
#include "stats/recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/utsname.h>

enum { LONGEST_LABEL = 255, LONGEST_NUMBER = 9 };

/* Slurm is last: inside an allocation, every rank of another launcher inherits its variables. */
static const char *const rank_variables[] = {
    "OMPI_COMM_WORLD_RANK", "PMIX_RANK",      "PMI_RANK",     "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",          "FLUX_TASK_RANK", "SLURM_PROCID", NULL,
};
static const char *const job_variables[] = {
    "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_KVSNAME", "PALS_APID", "FLUX_JOB_ID", NULL,
};

SPARSE static char scratch[PAPIFAST_PATH_SIZE]; /* Used under the lock. */

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value ? value : "";
}

/* -1 if the variable is not a number. Built with glibc 2.38, strtol would need that version. */
static int32_t number_in(const char *name) {
    const char *text = variable(name);
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > LONGEST_NUMBER || text[digits] != '\0')
        return -1;
    int32_t number = 0;
    for (; *text; text++)
        number = number * 10 + (*text - '0');
    return number;
}

/* MPICH's launcher, known by MPI_LOCALRANKID, has srun start one proxy a host, and each rank
 * inherits its proxy's PMIX_RANK. Elsewhere it is PMI_RANK that may be left from an outer step. */
static int32_t find_rank(void) {
    int32_t rank = number_in("MPI_LOCALRANKID") >= 0 ? number_in("PMI_RANK") : -1;
    for (const char *const *name = rank_variables; *name && rank < 0; name++)
        rank = number_in(*name);
    return rank;
}

/* MPICH's launcher names no job, but the ranks on a host share the process behind PMI_FD. */
static const char *find_pmi_server(const char *host) {
    enum { FIELDS_FROM_NAME_TO_START_TIME = 20 };
    struct ucred server;
    if (getsockopt(number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &server,
                   &(socklen_t){sizeof server}) != 0 ||
        server.pid <= 0)
        return "";
    char status[512];
    snprintf(scratch, sizeof scratch, "/proc/%d/stat", server.pid);
    system_read_file(scratch, status, sizeof status);
    const char *field = strrchr(status, ')');
    for (int skipped = 0; field && skipped < FIELDS_FROM_NAME_TO_START_TIME; skipped++)
        field = strchr(field + 1, ' ');
    const char *started = field ? field + 1 : "";
    snprintf(scratch, sizeof scratch, "%s.%d.%.*s", host, server.pid, (int)strcspn(started, " "),
             started);
    return scratch;
}

/* Equal on the ranks of one launch. A Slurm job alone is not that: it can hold many launches. */
static const char *find_job(const char *host) {
    for (const char *const *name = job_variables; *name; name++)
        if (*variable(*name))
            return variable(*name);
    if (number_in("SLURM_STEP_NUM_TASKS") <= 1 || !*variable("SLURM_JOB_ID"))
        return find_pmi_server(host);
    snprintf(scratch, sizeof scratch, "%s.%s", variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"));
    return scratch;
}

static void put_text(struct log_sink *sink, const char *text) {
    log_put(sink, text, strlen(text));
}

static void put_label(struct log_sink *sink, const char *text) {
    log_put(sink, text, strnlen(text, LONGEST_LABEL));
    log_put_string(sink, "");
}

static void put_number(struct log_sink *sink, long number) {
    snprintf(scratch, sizeof scratch, "%ld", number);
    put_text(sink, scratch);
}

/* `field` is what follows a '%'. Returns its last character. */
static const char *put_field(struct log_sink *path, const char *field,
                             const struct papifast_process *process, const char *host) {
    const char *close = strchr(field, '}');
    if (*field == 'h') {
        put_text(path, host);
    } else if (*field == 'p') {
        put_number(path, process->pid);
    } else if (*field == 'r') {
        put_number(path, process->rank < 0 ? 0 : process->rank);
    } else if (*field == 'q' && field[1] == '{' && close) {
        snprintf(scratch, sizeof scratch, "%.*s", (int)(close - field - 2), field + 2);
        /* Left empty, "%q{SCRATCH}/logs" would point at the root directory. */
        if (!*variable(scratch))
            message("PAPIFAST_STATS: the variable %s is not set, so its name stands in the path",
                    scratch);
        put_text(path, *variable(scratch) ? variable(scratch) : scratch);
        return close;
    } else {
        log_put(path, field, 1);
    }
    return field;
}

static bool expand_directory(struct papifast_head *head, const char *start_directory,
                             const char *host) {
    struct log_sink path = {.bytes = head->directory, .capacity = sizeof head->directory};
    for (const char *at = settings.stats; *at; at++)
        if (*at == '%' && at[1])
            at = put_field(&path, at + 1, &head->process, host);
        else
            log_put(&path, at, 1);
    log_put_string(&path, "");
    if (path.overflowed || head->directory[0] == '/' || *start_directory != '/')
        return !path.overflowed;
    int length = snprintf(scratch, sizeof scratch, "%s/%s", start_directory, head->directory);
    memcpy(head->directory, scratch, sizeof scratch);
    return (size_t)length < sizeof scratch;
}

static void put_process(struct log_sink *notes, const struct papifast_process *process,
                        const char *host) {
    size_t start = log_begin_section(notes, PAPIFAST_SECTION_PROCESS);
    log_put(notes, process, sizeof *process);
    log_put_string(notes, host);
    ssize_t length = readlink("/proc/self/exe", scratch, sizeof scratch - 1);
    scratch[length > 0 ? length : 0] = '\0';
    log_put_string(notes, scratch);
    log_put_string(notes, PAPIFAST_VERSION);
    put_label(notes, settings.session ? settings.session : "");
    put_label(notes, find_job(host));
    log_end_section(notes, start);
}

static void put_command(struct log_sink *notes) {
    size_t start = log_begin_section(notes, PAPIFAST_SECTION_COMMAND);
    size_t length = file_read_start("/proc/self/cmdline", scratch, sizeof scratch);
    log_put(notes, scratch, length);
    if (length == 0)
        put_label(notes, program_invocation_name);
    else if (scratch[length - 1] != '\0')
        log_put_string(notes, "...");
    log_end_section(notes, start);
}

/* Puts the text up to an unescaped delimiter as a string, and returns where it stopped. */
static const char *put_tag_part(struct log_sink *notes, const char *at, const char *delimiters) {
    for (; *at && !strchr(delimiters, *at); at++) {
        if (*at == '\\' && at[1])
            at++;
        log_put(notes, at, 1);
    }
    log_put_string(notes, "");
    return at;
}

static bool put_tags(struct log_sink *notes, const char *at) {
    if (strlen(at) > PAPIFAST_TAGS_SIZE)
        return false;
    for (at += strspn(at, ", "); *at; at += strspn(at, ", ")) {
        size_t start = log_begin_section(notes, PAPIFAST_SECTION_TAG);
        const char *equals = put_tag_part(notes, at, "=,");
        if (equals == at || *equals != '=')
            return false;
        at = put_tag_part(notes, equals + 1, ",");
        log_end_section(notes, start);
    }
    return true;
}

bool identity_describe(struct papifast_head *head, const char *start_directory) {
    static struct utsname system;
    uname(&system);
    head->process.pid = (uint32_t)getpid();
    head->process.parent_pid = (uint32_t)getppid();
    head->process.rank = find_rank();
    head->pid_namespace = file_pid_namespace();

    struct log_sink notes = notes_open(sizeof head->notes);
    put_process(&notes, &head->process, system.nodename);
    put_command(&notes);
    notes_commit(&notes);
    if (settings.tags && !(put_tags(&notes, settings.tags) && notes_commit(&notes)))
        message("PAPIFAST_TAGS is ignored: give NAME=VALUE,NAME=VALUE in at most %d bytes",
                PAPIFAST_TAGS_SIZE);
    return expand_directory(head, start_directory, system.nodename);
}
