#include "tools/formats/migrate_json.h"

#define U64 gv_json_u64

static json_t *answer(enum gv_answer value)
{
    return value == GV_UNKNOWN ? json_null() : json_boolean(value == GV_YES);
}

static json_t *sharing(struct gv_sharing shared)
{
    return json_pack("{s:o,s:o}", "same_l2", answer(shared.l2), "same_llc", answer(shared.llc));
}

json_t *gv_json_migration(const struct gv_migration *migration)
{
    json_t *object = json_pack("{s:o,s:o,s:o}", "time", U64(migration->time), "from_cpu",
                               U64(migration->from_cpu), "to_cpu", U64(migration->to_cpu));
    object = gv_json_merge(object, gv_json_task(migration->task, migration->comm.text));
    return gv_json_merge(object, sharing(migration->sharing));
}

static json_t *same(struct gv_stayed stayed, uint64_t total)
{
    return stayed.known || !total ? U64(stayed.same) : json_null();
}

static json_t *percent(struct gv_stayed stayed)
{
    return stayed.known ? json_real(100.0 * (double)stayed.same / (double)stayed.known)
                        : json_null();
}

static json_t *counts(const struct gv_migration_counts *sum)
{
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "total", U64(sum->total), "same_l2",
                     same(sum->l2, sum->total), "same_llc", same(sum->llc, sum->total),
                     "same_l2_percent", percent(sum->l2), "same_llc_percent", percent(sum->llc),
                     "unknown_l2", U64(sum->total - sum->l2.known), "unknown_llc",
                     U64(sum->total - sum->llc.known));
}

static json_t *interval_row(const struct gv_migration_interval *interval)
{
    return gv_json_merge(json_pack("{s:o,s:o,s:b}", "from", U64(interval->from), "to",
                                   U64(interval->to), "has_gap", interval->has_gap),
                         counts(&interval->counts));
}

static json_t *task_row(const struct gv_migration_task *row)
{
    return gv_json_merge(gv_json_task(row->task, gv_task_comm(row->task, UINT64_MAX)),
                         counts(&row->counts));
}

static json_t *cell(const struct gv_migrate *migrate, const struct gv_migration_pair *pair)
{
    return gv_json_merge(
        json_pack("{s:o,s:o,s:o}", "from_cpu", U64(pair->from_cpu), "to_cpu", U64(pair->to_cpu),
                  "count", U64(pair->count)),
        sharing(gv_caches_between(&migrate->caches, pair->from_cpu, pair->to_cpu)));
}

void gv_write_migrate(struct gv_json_writer *out, const struct gv_migrate *migrate)
{
    gv_json_put_members(out, counts(&migrate->counts));
    gv_json_put(out, "basis", json_string(gv_basis_name(migrate->caches.basis)));
    gv_json_put(out, "from", U64(migrate->from));
    gv_json_put(out, "to", U64(migrate->to));
    gv_json_put(out, "interval_ns", U64(migrate->interval));
    GV_JSON_LIST (out, "intervals")
        GV_EACH (interval, &migrate->intervals)
            gv_json_put(out, NULL, interval_row(interval));
    GV_JSON_LIST (out, "tasks")
        GV_EACH (row, &migrate->tasks)
            gv_json_put(out, NULL, task_row(row));
    GV_JSON_LIST (out, "matrix")
        GV_EACH (pair, &migrate->pairs)
            gv_json_put(out, NULL, cell(migrate, *pair));
}
