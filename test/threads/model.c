#include "model.h"

#include <papi.h>
#include <stdio.h>

const char *const action_names[] = {"start", "stop", "read",  "accum", "reset",
                                    "state", "edit", "write", "work"};

struct model {
    struct model_set {
        bool running, counts_other;
        long count;
    } sets[SETS];
    enum set_name touched_last; /* Of the owner's. PAPI reopens any other at its start. */
};

struct answer {
    int status;
    long count;
};

static int start(struct model *model, const struct step *step) {
    struct model_set *set = &model->sets[step->set];
    if (step->set == RIVAL ? set->running
                           : model->sets[FIRST].running || model->sets[SECOND].running)
        return PAPI_EISRUN;
    if (step->set != RIVAL && model->touched_last != step->set) {
        set->counts_other = step->actor == OTHER;
        model->touched_last = step->set;
    }
    set->running = true;
    set->count = 0;
    return PAPI_OK;
}

static struct answer apply(struct model *model, const struct step *step) {
    struct model_set *set = &model->sets[step->set];
    long count = set->count;
    switch (step->action) {
    case START:
        return (struct answer){start(model, step), 0};
    case STOP:
        if (!set->running)
            return (struct answer){PAPI_ENOTRUN, 0};
        set->running = false;
        return (struct answer){PAPI_OK, count};
    case READ:
        return (struct answer){PAPI_OK, count};
    case ACCUM:
        set->count = 0;
        return (struct answer){PAPI_OK, count};
    case RESET:
        set->count = 0;
        break;
    case STATE:
        return (struct answer){PAPI_OK, set->running ? PAPI_RUNNING : PAPI_STOPPED};
    case EDIT:
        if (set->running)
            return (struct answer){PAPI_EISRUN, 0};
        set->counts_other = step->actor == OTHER;
        model->touched_last = step->set;
        break;
    case WRITE:
        break;
    case WORK:
        for (set = model->sets; set < model->sets + SETS; set++)
            set->count += set->running && !set->counts_other ? step->units : 0;
    }
    return (struct answer){PAPI_OK, 0};
}

/* The answers if the call takes effect just after step `place`. */
static void predict(const struct history *history, int place, struct answer *answers) {
    struct model model = {.touched_last = history->touched_last};
    for (int i = 0; i < history->length; i++) {
        if (i != history->call)
            answers[i] = apply(&model, &history->steps[i]);
        if (i == place)
            answers[history->call] = apply(&model, &history->steps[history->call]);
    }
}

static bool order_fits(const struct history *history, int place, int event) {
    struct answer answers[MOST_STEPS] = {0};
    predict(history, place, answers);
    for (int i = 0; i < history->length; i++)
        if (answers[i].status != history->steps[i].status ||
            answers[i].count != history->steps[i].counts[event])
            return false;
    return true;
}

bool history_is_legal(const struct history *history) {
    for (int event = 0; event < history->events; event++) {
        bool fits = false;
        for (int place = history->call; place < history->call_end; place++)
            fits |= order_fits(history, place, event);
        if (!fits)
            return false;
    }
    return true;
}

static bool step_is_plausible(const struct history *history, int index, long disregarded) {
    const struct step *step = &history->steps[index];
    long in_all = -1, in_any = 0;
    for (int place = history->call; place < history->call_end; place++) {
        struct answer answers[MOST_STEPS] = {0};
        predict(history, place, answers);
        if (answers[index].status == step->status) {
            in_all &= answers[index].count;
            in_any |= answers[index].count;
        }
    }
    for (int event = 0; event < history->events; event++)
        if (((in_all & ~step->counts[event]) | (step->counts[event] & ~in_any)) & ~disregarded)
            return false;
    return true;
}

bool history_is_plausible(const struct history *history, long disregarded) {
    for (int i = 0; i < history->length; i++)
        if (!step_is_plausible(history, i, disregarded))
            return false;
    return true;
}

void history_print(const struct history *history) {
    static const char *const sets[] = {"first", "second", "rival"};
    for (int i = 0; i < history->length; i++) {
        const struct step *step = &history->steps[i];
        const char *indent = i > history->call && i < history->call_end ? "      " : "  ";
        if (step->action == WORK) {
            fprintf(stderr, "%swork %#lx\n", indent, step->units);
            continue;
        }
        fprintf(stderr, "%s%s: %s %s = %d:", indent, step->actor == OWNER ? "owner" : "other",
                action_names[step->action], sets[step->set], step->status);
        for (int event = 0; event < history->events; event++)
            fprintf(stderr, " %#lx", step->counts[event]);
        fputc('\n', stderr);
    }
}
