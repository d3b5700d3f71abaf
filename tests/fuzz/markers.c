/*
 * What other programs write for the daemon. The first piece is a sensor's file. Each of the others
 * is an offset and bytes for a ring of markers, which is read after each.
 */
#include "daemon/signals/markers.h"

#include "common/clock.h"
#include "daemon/signals/door.h"
#include "daemon/signals/mark_ring.h"
#include "daemon/signals/sensors.h"
#include "protocol/gavial_mark.h"
#include "tests/fuzz/harness.h"

enum {
    SLOTS = 64, /* more than can be awaited */
};

/* A door that nobody else can knock at. */
static struct gv_door_owner door_owner;

/* NOLINTBEGIN(clang-diagnostic-reserved-identifier): the linker's names */
struct gv_door *__wrap_gv_door_new(struct gv_door_owner owner, struct gv_error *note);
bool __wrap_gv_door_listen(struct gv_door *door, struct event_base *base, void *workers);
void __wrap_gv_door_empty(struct gv_door *door);
void __wrap_gv_door_free(struct gv_door *door);

struct gv_door *__wrap_gv_door_new(struct gv_door_owner owner, struct gv_error *note)
{
    door_owner = owner;
    return (struct gv_door *)&door_owner;
}

bool __wrap_gv_door_listen(struct gv_door *door, struct event_base *base, void *workers)
{
    return true;
}

void __wrap_gv_door_empty(struct gv_door *door)
{
}

void __wrap_gv_door_free(struct gv_door *door)
{
}
/* NOLINTEND(clang-diagnostic-reserved-identifier) */

static void parse_sensors(const char *text)
{
    struct gv_sensor sensors[] = {
        {.kind = GV__SENSOR__KIND__FILE, .exponent = -3},
        {.kind = GV__SENSOR__KIND__MEMORY, .key = "MemFree:"},
        {.kind = GV__SENSOR__KIND__PRESSURE, .key = "some", .last_total = 5, .last_time = 1},
    };
    for (size_t i = 0; i < GV_LENGTH(sensors); i++)
        gv_sensor_parse(&sensors[i], text, GV_SECOND, &(struct gv_value_record){0});
}

static int make_ring(void)
{
    struct gavial_mark_ring header = {GAVIAL_MARK_MAGIC, SLOTS, getpid()};
    int fd = memfd_create("ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    GV_MUST(fd >= 0 && ftruncate(fd, (off_t)gavial_mark_size(SLOTS)) == 0 &&
            pwrite(fd, &header, sizeof(header), 0) > 0 &&
            fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0);
    return fd;
}

static void count(void *context, struct gv_mark_ring *ring, const struct gavial_mark_slot *slot)
{
    ++*(uint32_t *)context;
}

static void run(struct gv_bytes input)
{
    struct gv_error error;
    struct gv_cursor rest = gv_cursor_over(input.data, input.size);
    GV_AUTO(free) char *text = gv_piece_text(gv_piece_next(&rest));
    parse_sensors(text);

    static struct event_base *base;
    base = base ?: event_base_new();
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__Attrs attrs = GV__ATTRS__INIT;
    Gv__Summary summary = GV__SUMMARY__INIT;
    GV_SCOPED(gv_journal_clear) struct gv_journal journal = {0};
    struct gv_outlet outlet = {&journal, 2, (struct gv_outlet_tally[2]){{0}}};
    struct gv_markers *markers = gv_markers_new(&attrs, false, &arena, &error);
    GV_MUST(markers && gv_journal_init(&journal, &summary, &attrs, &error) == 0 &&
            gv_markers_begin(markers, base, NULL, &outlet, 1, NULL));
    GV_SCOPED(gv_close) int fd = make_ring();
    struct gv_mark_ring ring;
    GV_MUST(gv_mark_ring_open(&ring, fd, getpid(), true));

    /* So few that no frame fills, since the journal has no epoch. */
    for (uint32_t taken = 0, round = 0; round < 16 && gv_cursor_left(&rest); round++) {
        struct gv_cursor piece = gv_piece_next(&rest);
        size_t at = gv_cursor_u16(&piece) % gavial_mark_size(SLOTS);
        uint8_t most = gv_cursor_u8(&piece);
        memcpy((uint8_t *)ring.shared + at, piece.at,
               GV_MIN(gv_cursor_left(&piece), gavial_mark_size(SLOTS) - at));
        door_owner.offer(door_owner.context, fd, getpid(), most % 2);
        bool last = !gv_cursor_left(&rest);
        gv_markers_drain(markers, last ? gv_now() : 0);
        gv_mark_ring_read(&ring, most, last, count, &taken);
        GV_MUST((uint32_t)(taken + ring.lost + ring.awaited_count) ==
                (last ? ring.shared->head : ring.next));
    }
    gv_mark_ring_close(&ring);
    gv_markers_free(markers);
}

static void add_write(struct gv_buffer *seed, size_t at, const void *data, size_t size)
{
    gv_piece_end(seed);
    gv_buffer_append(seed, (uint8_t[]){(uint8_t)at, (uint8_t)(at >> 8), 9}, 3);
    gv_buffer_append(seed, data, size);
}

static void sow(struct gv_seeds *seeds)
{
    static const char *const texts[] = {"-12.50e1\n", "MemTotal: 9 kB\nMemFree: 8 kB\n",
                                        "some avg10=0.00 total=77\nfull total=1\n"};
    for (uint32_t i = 0; i < GV_LENGTH(texts); i++) {
        gv_seeds_add_text(seeds, texts[i]);
        struct gv_buffer *seed = &GV_LAST(&seeds->inputs);
        for (uint32_t number = 0; number <= i; number++) {
            struct gavial_mark_slot slot = {GAVIAL_MARK_STAMP(number), 7, 9, 1, 2, 2, "ab"};
            add_write(seed, offsetof(struct gavial_mark_ring, head), &(uint32_t){number + 1}, 4);
            add_write(seed, (number + 1) * sizeof(slot), &slot, 32);
        }
    }
}

const struct gv_harness gv_fuzz_markers = {"markers", run, sow};
