/* What why.c, which drives a search, shares with find.c and rank.c, which do it. */
#pragma once

#include "tools/why/explain.h"
#include "tools/why/why.h"

/* Why a delay may be a fault, from the weakest reason to the strongest. */
enum gv_evidence_of_fault {
    GV_NO_EVIDENCE,
    GV_EVIDENCE_LONG,    /* nothing is known of what is usual */
    GV_EVIDENCE_UNUSUAL, /* it stands apart from its like */
    GV_EVIDENCE_MISSED,  /* it is past its deadline */
};

/* A delay that has been found, and may be worth explaining. */
struct gv_candidate {
    struct gv_job job;
    const struct gv_task *task;
    const struct gv_task *ender;
    const char *name;
    uint64_t period;
    uint64_t deadline;
    double score;      /* the most that it can get */
    uint32_t usual;    /* its place in the search's `usuals`, counted from 1; or 0 */
    uint16_t question; /* if not 0, the only one that it is for, counted from 1 */
    uint8_t kind;
    uint8_t evidence;
    bool preempted;
    bool timed;
    bool began_before;
    bool triggered;
    bool routine;      /* it is as the kernel means it to be, however long */
    bool housekeeping; /* as in gv_delay */
    bool settled;      /* it has been listed, counted or dismissed */
};

struct gv_search {
    struct gv_history history;
    struct gv_query *query;
    GV_VECTOR(struct gv_candidate) spans;
    GV_VECTOR(const char *) span_names;
    struct gv_map begun; /* the spans' names and owners of which a begin was seen */
    bool lost_markers;   /* so far */
    uint64_t now;
    uint64_t until; /* this search is for the delays that ended by then */

    /* For the question at hand. */
    GV_VECTOR(struct gv_candidate) candidates;
    GV_VECTOR(struct gv_usual) usuals;
    struct gv_jobs jobs;
    struct gv_trail trail;
};

static inline uint64_t gv_candidate_length(const struct gv_candidate *found)
{
    return found->job.to - found->job.from;
}

static inline const struct gv_usual *gv_usual_for(const struct gv_search *search,
                                                  const struct gv_candidate *found)
{
    return found->usual ? &search->usuals.items[found->usual - 1] : NULL;
}

static inline bool gv_question_names_threads(const struct gv_question *question)
{
    return question->selection->pids.count || question->selection->comms.count;
}

bool gv_question_asks_about_span(const struct gv_question *question, const char *span);

/* Fills the search's candidates, and adds to the question's series. */
void gv_find_candidates(struct gv_why *why, struct gv_question *question);
/* Explains the best of those, and puts them among the question's delays. */
void gv_rank_candidates(struct gv_why *why, struct gv_question *question);
/* Once all have been ranked: cuts the list to its limit. */
void gv_rank_finish(struct gv_question *question);
