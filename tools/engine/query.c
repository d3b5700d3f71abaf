#include "tools/engine/query.h"

#include "common/memory.h"
#include "tools/engine/cache.h"
#include "tools/import/epoch_reader.h"
#include "tools/import/prev_state.h"

#define INDEX_ENTRY "index"

void gv_query_init(struct gv_query *query, struct gv_source *source,
                   const struct gv_selection *selection)
{
    struct gv_model *model = &source->model;
    *query = (struct gv_query){
        .source = source,
        .model = model,
        .selection = selection,
        .horizon = model->start_time,
        .spans = {.to = &query->to, .model = model},
        .merge = &source->import.merge,
        .resolver = {.model = model},
        .gaps = {.model = model},
        .last_event = UINT64_MAX,
    };
    gv_states_init(&query->states, model, &query->to);
}

void gv_query_clear(struct gv_query *query)
{
    if (!query->source)
        return;
    if (query->source->first_pass == query)
        query->source->first_pass = NULL;
    query->source->import.on_message = NULL;
    gv_epoch_reader_free(query->epochs);
    gv_merge_clear(&query->own_merge);
    gv_block_scratch_clear(&query->scratch);
    gv_gap_queue_clear(&query->gaps);
    gv_resolver_clear(&query->resolver);
    gv_spans_clear(&query->spans);
    gv_states_clear(&query->states);
    gv_subscribers_clear(&query->to);
    GV_RELEASE(&query->early_events);
    for (size_t role = 0; role < GV_ROLES; role++)
        GV_RELEASE(&query->events_to[role]);
    GV_RELEASE(&query->event_run.subscribers);
    GV_RELEASE(&query->gaps_to);
    GV_RELEASE(&query->gap_ends_to);
    GV_RELEASE(&query->batches_to);
    *query = (struct gv_query){0};
}

static void subscribe_to_time(struct gv_subscribers *to, const struct gv_handlers *handlers,
                              void *context)
{
    GV_SUBSCRIBE(&to->slices, handlers->slice, context);
    GV_SUBSCRIBE(&to->intervals, handlers->interval, context);
    GV_SUBSCRIBE(&to->slice_run.subscribers, handlers->slices, context);
    GV_SUBSCRIBE(&to->interval_run.subscribers, handlers->intervals, context);
    gv_subscribers_update(to);
}

void gv_query_subscribe(struct gv_query *query, const struct gv_handlers *handlers, void *context)
{
    uint32_t roles = handlers->roles ?: UINT32_MAX;
    GV_SUBSCRIBE(&query->early_events, handlers->before_event, context);
    for (size_t role = 0; role < GV_ROLES; role++)
        if (roles >> role & 1)
            GV_SUBSCRIBE(&query->events_to[role], handlers->event, context);
    query->wanted_roles |= handlers->before_event ? UINT32_MAX : handlers->event ? roles : 0;
    GV_SUBSCRIBE(&query->event_run.subscribers, handlers->events, context);
    if (handlers->splits_spans && !query->spans.states) {
        query->spans.states = &query->states;
        GV_SUBSCRIBE(&query->to.intervals, gv_spans_add_interval, &query->spans);
    }
    subscribe_to_time(&query->to, handlers, context);
    if (handlers->whole)
        GV_SUBSCRIBE(&query->to.waits, handlers->wait, context);
    else
        GV_SUBSCRIBE(&query->to.range_waits, handlers->wait, context);
    GV_SUBSCRIBE(&query->to.spans, handlers->span, context);
    GV_EACH (type, &query->model->types)
        if (handlers->span && type->message->layout &&
            gv_span_rules_use(query->model->span_rules, type->index))
            query->wanted_roles |= 1U << type->role;
    GV_SUBSCRIBE(&query->gaps_to, handlers->gap, context);
    GV_SUBSCRIBE(&query->gap_ends_to, handlers->gap_end, context);
    GV_SUBSCRIBE(&query->batches_to, handlers->batch, context);
    if (handlers->message) {
        query->source->import.on_message = handlers->message;
        query->source->import.context = context;
    }
    query->derives |= handlers->slice || handlers->slices || handlers->interval ||
                      handlers->intervals || handlers->wait || handlers->splits_spans;
    query->wants_events |= handlers->event || handlers->events || handlers->before_event ||
                           handlers->batch || handlers->span;
    /* A checkpoint holds no spans. */
    query->to_end |= handlers->whole || handlers->span;
    query->from_start |= handlers->from_start || query->to_end;
    query->look_back |= handlers->look_back;
}

bool gv_source_load_index(struct gv_source *source)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer content = {0};
    if (source->cached && gv_cache_load(INDEX_ENTRY, source->import.fingerprint, &content))
        gv_index_read(&source->index, &source->model, gv_buffer_bytes(&content));
    return source->index.complete;
}

static void store_index(const struct gv_source *source)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer content = {0};
    gv_index_write(&source->index, &source->model, &content);
    gv_cache_store(INDEX_ENTRY, source->import.fingerprint, gv_buffer_bytes(&content));
}

static void begin_first_pass(struct gv_query *query)
{
    query->source->first_pass = query;
    query->counts = query->indexes = query->derives = true;
    /* Its tasks would be numbered otherwise than after a whole scan. */
    query->unfit_to_cache = !query->model->finished;
    gv_index_begin(&query->source->index, &query->to);
}

static void begin_at_checkpoint(struct gv_query *query)
{
    const struct gv_index *index = &query->source->index;
    const struct gv_query *first_pass = query->source->first_pass;
    query->start =
        query->from_start ? 0 : gv_index_start(index, query->selection->from, query->look_back);
    query->stop = query->to_end ? 0 : gv_index_stop(index, query->selection->to);
    const struct gv_checkpoint *start = &index->checkpoints.items[query->start];
    gv_index_restore(index, query->start, &query->resolver, query->derives ? &query->states : NULL);
    if (query->start) {
        query->epoch = (size_t)start->epoch;
        query->events = query->events_read = index->epochs.items[start->epoch].events;
        query->rounds = index->epochs.items[start->epoch].rounds;
        query->first_event = start->events;
        query->latest = start->latest;
    }
    query->limit_time = first_pass ? first_pass->horizon : 0;
    if (!query->derives && !query->wants_events)
        query->last_event = 0;
    else if (query->stop)
        query->last_event = index->checkpoints.items[query->stop].events;
    else if (first_pass)
        query->last_event = first_pass->events;
}

static int begin(struct gv_query *query, struct gv_error *error)
{
    struct gv_source *source = query->source;
    query->begun = true;
    if (!source->seekable || source->import.on_message) {
        query->counts = true;
        return 0;
    }
    bool is_first = !source->first_pass && !source->index.complete;
    if (is_first && gv_source_scan(source, UINT64_MAX, error) < 0)
        return -1;
    if (is_first && query->model->finished)
        gv_source_load_index(source);
    if (is_first && !source->index.complete)
        begin_first_pass(query);
    else
        begin_at_checkpoint(query);
    size_t end = query->stop ? (size_t)source->index.checkpoints.items[query->stop].last_epoch + 1
                             : SIZE_MAX;
    query->merge = &query->own_merge;
    query->epochs = gv_epoch_reader_new(
        &(struct gv_epoch_reader_setup){.model = query->model,
                                        .fd = source->file.fd,
                                        .base = source->import.base,
                                        .first = query->epoch,
                                        .threads = source->threads,
                                        .read_ahead_end = end,
                                        .whole_batches = query->batches_to.count});
    return 0;
}

static void set_alarm(struct gv_query *query)
{
    query->alarm = GV_MIN(query->range_ended ? UINT64_MAX : query->selection->to,
                          gv_gap_queue_next_end(&query->gaps));
}

static void begin_gaps(struct gv_query *query, uint64_t time)
{
    for (const struct gv_gap *gap; (gap = gv_gap_queue_begin(&query->gaps, time));) {
        if (query->derives)
            gv_states_add_gap(&query->states, gap);
        if (query->to.spans.count)
            gv_spans_add_gap(&query->spans, gap);
        GV_PUBLISH(&query->gaps_to, gap);
    }
    gv_gap_queue_sort(&query->gaps);
    set_alarm(query);
}

static void end_gaps(struct gv_query *query, uint64_t time)
{
    for (const struct gv_gap *gap; (gap = gv_gap_queue_end(&query->gaps, time));)
        GV_PUBLISH(&query->gap_ends_to, gap);
}

static void end_range(struct gv_query *query, uint64_t time)
{
    if (query->to.range_waits.count)
        gv_states_tell_unfinished(&query->states, time,
                                  &(struct gv_subscribers){.range_waits = query->to.range_waits});
    query->to.range_waits.count = 0;
    query->range_ended = true;
}

static GV_APART void ring_alarm(struct gv_query *query, uint64_t time)
{
    end_gaps(query, time);
    if (time >= query->selection->to)
        end_range(query, GV_MIN(query->selection->to, query->model->end_time));
    set_alarm(query);
}

/* Lets in the blocks that were read. `complete` is a time up to which all has been. */
static int admit(struct gv_query *query, uint64_t complete, struct gv_error *error)
{
    struct gv_model *model = query->model;
    uint64_t reach = complete;
    GV_EACH (item, &query->merge->added) {
        struct gv_block *block = *item;
        if (!block->prepared && gv_block_check(block, model, error) < 0)
            return gv_context(error, "%s", query->source->name);
        if (!block->prepared)
            gv_block_prepare(block, model, &query->scratch);
        for (size_t i = 0; query->counts && i < block->tally.count; i++) {
            const struct gv_block_count *line = &block->tally.items[i];
            gv_model_account(model, line->cpu, line->type)->delivered += line->count;
        }
        query->events_read += block->entries.list.count;
        reach = GV_MAX(reach, block->entries.list.count ? GV_LAST(&block->entries.list).time : 0);
    }
    begin_gaps(query, reach);
    GV_EACH (block, &query->merge->added)
        GV_PUBLISH(&query->batches_to, &(*block)->batch);
    gv_merge_admit(query->merge);
    gv_prev_state_correct(model, query->merge);
    return 0;
}

static int read_stream(struct gv_query *query, int timeout_ms, struct gv_error *error)
{
    int result = gv_source_read(query->source, timeout_ms, error);
    query->input_ended = result == 0;
    query->rounds.complete = query->source->import.complete;
    return result;
}

static void begin_epoch(struct gv_query *query, size_t number)
{
    const struct gv_epoch *epoch = &query->model->epochs.items[number];
    query->epoch = number;
    if (query->counts) {
        GV_PUSH(&query->source->index.epochs,
                (struct gv_epoch_start){query->events_read, query->rounds});
        gv_model_count_drops(query->model, number);
    }
    if (epoch->after_skip)
        gv_rounds_resume(&query->rounds, epoch->time);
}

/* A scan sees that a frame is as it was written, but not that it cannot be decoded. */
static void take_malformed(struct gv_query *query, const struct gv_epoch_piece *piece,
                           struct gv_error *error)
{
    struct gv_model *model = query->model;
    struct gv_epoch *epoch = &model->epochs.items[piece->epoch];
    bool is_last = epoch == &GV_LAST(&model->epochs);
    gv_import_note_damage(model, piece->offset, error);
    gv_import_damage_gap(model, query->rounds.complete, is_last ? model->end_time : epoch[1].time);
    epoch->end = piece->offset;
    if (!is_last)
        epoch[1].after_skip = true;
    model->ledger_due = model->epochs.count + model->settled;
    query->unfit_to_cache = true;
}

static int read_file(struct gv_query *query, struct gv_error *error)
{
    struct gv_model *model = query->model;
    struct gv_epoch_piece piece = gv_epoch_reader_next(query->epochs, query->merge, error);
    if (piece.kind == GV_PIECE_ERROR) {
        gv_source_distrust(query->source);
        return gv_context(error, "%s", query->source->name);
    }
    if (piece.kind == GV_PIECE_EPOCH)
        begin_epoch(query, piece.epoch);
    if (piece.kind == GV_PIECE_MALFORMED && query->counts)
        take_malformed(query, &piece, error);
    if (piece.kind == GV_PIECE_BLOCK) {
        gv_rounds_add(&query->rounds, piece.block->batch.round_time);
        if (!model->finished)
            model->end_time = GV_MAX(model->end_time, piece.block->batch.round_time);
        gv_merge_add(query->merge, piece.block);
    }
    query->starved = piece.kind == GV_PIECE_NONE && query->counts && !model->finished;
    query->input_ended = piece.kind == GV_PIECE_NONE && !query->starved;
    query->merge->released = query->input_ended || gv_merge_is_full(query->merge)
                                 ? UINT64_MAX
                                 : gv_rounds_release(&query->rounds);
    return 0;
}

static void find_tasks(const struct gv_model *model, struct gv_block *block)
{
    if (block->tasks.count == block->entries.tasks.count && block->model_size == model->size)
        return;
    uint64_t until = GV_LAST(&block->entries.list).time;
    block->model_size = model->size;
    block->tasks.count = 0;
    GV_EACH (key, &block->entries.tasks)
        GV_PUSH(&block->tasks, gv_tasks_find_known(&model->tasks, (int32_t)key->tid, until));
}

/* Nearly every event is an interned switch or wakeup between known tasks, which needs no sample and
 * few of gv_resolve's steps. Returns whether this is one, and of none of the roles in `unwanted`.
 */
static GV_ALWAYS_INLINE bool resolve_interned(struct gv_resolver resolver,
                                              const struct gv_event *shapes,
                                              const struct gv_known_task *tasks, uint32_t unwanted,
                                              const struct gv_entry *entry, struct gv_event *event)
{
    if (!gv_entry_is_interned(entry))
        return false;
    const struct gv_event *shape = &shapes[entry->form - GV_FIRST_SHAPE];
    struct gv_known_task running = tasks[entry->running], subject = tasks[entry->subject];
    uint64_t time = entry->time;
    size_t lane = entry->lane;
    if (GV_UNLIKELY(time <= running.since || time <= subject.since || unwanted >> shape->role & 1 ||
                    shape->state == GV_STATE_DEAD || lane >= resolver.running.count))
        return false;
    *event = *shape;
    event->time = time;
    event->cpu = (uint32_t)lane - 1;
    event->task = running.task;
    if (GV_LIKELY(shape->is_switch))
        resolver.running.items[lane] = event->next = subject.task;
    else
        event->target = subject.task;
    return true;
}

static void give_event(struct gv_query *query, const struct gv_block *block,
                       const struct gv_entry *entry)
{
    if (GV_UNLIKELY(entry->time >= query->alarm))
        ring_alarm(query, entry->time);
    if (GV_LIKELY(entry->time >= query->latest))
        query->latest = entry->time;
    else if (query->indexes)
        gv_index_note_late_event(&query->source->index, entry->time);
    struct gv_event *event = &query->event_run.items[query->event_run.count++];
    const struct gv_sample *sample = gv_block_sample(block, entry, &query->room);
    if (resolve_interned(query->resolver, block->shapes.items, block->tasks.items, 0, entry, event))
        event->sample = sample;
    else
        gv_resolve(&query->resolver, sample, event);
    if (event->role != GV_ROLE_SWITCH && query->indexes)
        gv_index_note_event(&query->source->index, event);
    GV_PUBLISH(&query->early_events, event);
    if (query->derives)
        gv_states_add(&query->states, event, 1);
    if (query->to.spans.count)
        gv_spans_add(&query->spans, event);
    GV_PUBLISH(&query->events_to[event->role], event);
}

/* Does the same for as many entries as fill the run, and need only the states at once. Returns
 * how many those were. */
static inline size_t give_interned(struct gv_query *query, const struct gv_block *block,
                                   const struct gv_entry *entries, size_t most)
{
    if (!gv_entry_is_interned(entries) || entries->time < query->latest)
        return 0;
    struct gv_event *events = &query->event_run.items[query->event_run.count];
    const struct gv_resolver resolver = query->resolver;
    const struct gv_event *shapes = block->shapes.items;
    const struct gv_known_task *tasks = block->tasks.items;
    uint64_t until = GV_MIN(query->alarm, gv_spans_next_sweep(&query->spans));
    uint32_t wanted = query->wanted_roles;
    size_t count = 0;
    most = GV_MIN(most, GV_RUN_LENGTH - query->event_run.count);
    for (; count < most && entries[count].time < until &&
           resolve_interned(resolver, shapes, tasks, wanted, &entries[count], &events[count]);
         count++)
        if (GV_UNLIKELY(!events[count].is_switch) && query->indexes)
            gv_index_note_event(&query->source->index, &events[count]);
    if (!count)
        return 0;
    query->latest = entries[count - 1].time;
    query->event_run.count += count;
    if (query->derives)
        gv_states_add(&query->states, events, count);
    return count;
}

static void flush_runs(struct gv_query *query)
{
    gv_subscribers_flush(&query->to);
    GV_RUN_FLUSH(&query->event_run);
}

/* The time up to which events may be given. */
static uint64_t released(const struct gv_query *query)
{
    uint64_t time = query->merge->released;
    return time == UINT64_MAX || query->epochs ? time : time - GV_MIN(time, query->delay);
}

static bool has_ready(const struct gv_query *query)
{
    return query->events < query->last_event && gv_merge_has(query->merge, released(query));
}

static void give_events(struct gv_query *query)
{
    struct gv_merge *merge = query->merge;
    uint64_t limit = released(query), events = query->events, end = query->last_event;
    while (events < query->first_event && gv_merge_has(merge, limit)) {
        struct gv_merge_part skipped = gv_merge_take(merge, limit, query->first_event - events);
        events += (uint64_t)(skipped.end - skipped.first);
    }
    if (query->most_per_step)
        end = GV_MIN(end, events + query->most_per_step);
    while (events < end && gv_merge_has(merge, limit) && !(query->halted | query->failed)) {
        struct gv_merge_part part = gv_merge_take(merge, limit, end - events);
        const struct gv_entry *entry = part.first;
        find_tasks(query->model, part.block);
        while (entry < part.end && !(query->halted | query->failed)) {
            size_t given = give_interned(query, part.block, entry, (size_t)(part.end - entry));
            if (!given)
                give_event(query, part.block, entry);
            entry += given ?: 1;
            if (query->event_run.count == GV_RUN_LENGTH)
                GV_RUN_FLUSH(&query->event_run);
        }
        events += (uint64_t)(entry - part.first);
    }
    query->events = events;
    flush_runs(query);
}

static void offer_checkpoint(struct gv_query *query)
{
    struct gv_checkpoint place = {.epoch =
                                      GV_MIN(gv_merge_oldest_epoch(query->merge), query->epoch),
                                  .last_epoch = query->epoch,
                                  .events = query->events,
                                  .latest = query->latest};
    /* The slicer takes an event after the capture's end for one at the end. */
    if (query->latest <= query->model->end_time &&
        gv_index_offer(&query->source->index, place, &query->resolver, &query->states))
        query->to.checkpoint_time = query->latest;
    gv_subscribers_update(&query->to);
}

/* Tells the intervals that are open where it stops. */
static void end_intervals(struct gv_query *query)
{
    const struct gv_query *first_pass = query->source->first_pass;
    uint64_t end = query->horizon;
    if (query->stop) {
        gv_index_tell_crossings(&query->source->index, query->stop, query->selection->to,
                                query->model, &query->to);
        if (first_pass && !query->without_tail)
            gv_states_peek(&first_pass->states, first_pass->horizon, &query->to);
    } else if (!query->limit_time || !query->without_tail) {
        if (query->selection->to < end)
            end_range(query, query->selection->to);
        gv_states_flush(&query->states, end);
        gv_states_tell_unfinished(&query->states, end, &query->to);
    }
}

static void end_first_pass(struct gv_query *query)
{
    struct gv_source *source = query->source;
    gv_model_count_drops(query->model, SIZE_MAX);
    source->first_pass = NULL;
    source->index.complete = true;
    GV_RELEASE(&query->states.threads);
    if (source->cached && query->indexes && !query->unfit_to_cache)
        store_index(source);
    gv_memory_trim();
}

static void finish(struct gv_query *query)
{
    query->done = true;
    query->horizon = query->limit_time ?: query->model->end_time;
    gv_epoch_reader_free(GV_TAKE(query->epochs));
    gv_merge_clear(query->merge);
    if (query->halted)
        return;
    begin_gaps(query, UINT64_MAX);
    if (query->derives)
        end_intervals(query);
    flush_runs(query);
    gv_spans_flush(&query->spans, query->horizon);
    end_gaps(query, UINT64_MAX);
    if (query->source->first_pass == query)
        end_first_pass(query);
}

int gv_query_step(struct gv_query *query, int timeout_ms, struct gv_error *error)
{
    if (query->done)
        return 0;
    if (!query->begun && begin(query, error) < 0)
        return -1;
    if (!has_ready(query) && query->events < query->last_event &&
        ((query->epochs ? read_file(query, error) : read_stream(query, timeout_ms, error)) < 0 ||
         admit(query, query->rounds.complete, error) < 0))
        return -1;
    if (query->to.spans.count)
        gv_spans_begin(&query->spans);
    give_events(query);
    bool drained = !has_ready(query);
    uint64_t given = drained ? GV_MIN(released(query), query->rounds.complete) : query->latest - 1;
    query->horizon = GV_MAX(query->horizon, GV_MIN(given, query->model->end_time));
    if (!query->failed &&
        (query->halted || query->events >= query->last_event || (drained && query->input_ended)))
        finish(query);
    else if (drained && query->indexes)
        offer_checkpoint(query);
    if (!query->failed)
        return !query->done;
    *error = query->error;
    return -1;
}

int gv_query_run(struct gv_query *query, struct gv_error *error)
{
    int result;
    while ((result = gv_query_step(query, -1, error)) > 0)
        continue;
    return result;
}

double gv_query_progress(const struct gv_query *query)
{
    const struct gv_checkpoint *checkpoints = query->source->index.checkpoints.items;
    if (!query->epochs)
        return query->done;
    double first = (double)checkpoints[query->start].epoch;
    double end = query->stop ? (double)checkpoints[query->stop].last_epoch + 1
                             : (double)query->model->epochs.count;
    return end > first ? ((double)query->epoch - first) / (end - first) : 0;
}

void gv_query_stop(struct gv_query *query)
{
    query->halted = !query->counts;
}

void gv_query_flush(struct gv_query *query, uint64_t time)
{
    /* The intervals are cut there, so from here on they are not those of another query. */
    if (query->indexes)
        gv_index_drop_checkpoints(&query->source->index);
    query->indexes = false;
    query->to.checkpoint_time = 0;
    gv_subscribers_update(&query->to);
    gv_states_flush(&query->states, time);
    flush_runs(query);
}

void gv_query_peek(const struct gv_query *query, const struct gv_handlers *handlers, void *context)
{
    GV_SCOPED(gv_subscribers_clear) struct gv_subscribers to = {0};
    subscribe_to_time(&to, handlers, context);
    if (!query->done)
        gv_states_peek(&query->states, query->horizon, &to);
    gv_subscribers_flush(&to);
}
