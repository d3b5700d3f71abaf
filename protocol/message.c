#include "protocol/message.h"

#include <ctype.h>

#include "common/memory.h"
#include "common/text.h"
#include "protocol/compress.h"

enum {
    WORTH_COMPRESSING = 256,
    WINDOW_LOG = 16,
    LENGTH_DELIMITED = 2,
};

/* An empty element takes two bytes packed and a hundred unpacked, so the payload limit is no
 * limit on memory. */
#define MAX_UNPACKED (128 * GV_MIB)

void gv_message_append(struct gv_buffer *packed, const ProtobufCMessage *message)
{
    if (gv_buffer_reserve(packed, protobuf_c_message_get_packed_size(message)))
        packed->size += protobuf_c_message_pack(message, packed->data + packed->size);
}

void gv_message_append_field(struct gv_buffer *packed, uint32_t field,
                             const ProtobufCMessage *element)
{
    gv_buffer_varint(packed, field << 3 | LENGTH_DELIMITED);
    gv_buffer_varint(packed, protobuf_c_message_get_packed_size(element));
    gv_message_append(packed, element);
}

int gv_message_write_packed(struct gv_buffer *out, uint8_t type, uint64_t sequence,
                            struct gv_bytes packed, struct gv_error *error)
{
    if (packed.size > GV_MAX_PAYLOAD)
        return gv_fail(error, "a message has %zu bytes, over the limit of %zu", packed.size,
                       GV_MAX_PAYLOAD);
    size_t begin = gv_frame_begin(out);
    if (packed.size < WORTH_COMPRESSING || type == GV_FRAME_REQUEST) {
        gv_buffer_append(out, packed.data, packed.size);
        return gv_frame_end(out, begin, type, 0, sequence, error);
    }
    GV_AUTO(ZSTD_freeCCtx) ZSTD_CCtx *compressor = gv_compressor_new(WINDOW_LOG);
    if (!compressor)
        return gv_fail_memory(error);
    gv_buffer_varint(out, packed.size);
    if (gv_compress(compressor, packed, ZSTD_e_end, out, error) < 0)
        return -1;
    return gv_frame_end(out, begin, type, GV_FRAME_COMPRESSED, sequence, error);
}

int gv_message_write(struct gv_buffer *out, uint8_t type, uint64_t sequence,
                     const ProtobufCMessage *message, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer packed = {0};
    gv_message_append(&packed, message);
    if (packed.failed)
        return gv_fail_memory(error);
    return gv_message_write_packed(out, type, sequence, gv_buffer_bytes(&packed), error);
}

const ProtobufCMessageDescriptor *gv_frame_descriptor(uint8_t type)
{
    static const ProtobufCMessageDescriptor *const descriptors[] = {
        [GV_FRAME_SUMMARY] = &gv__summary__descriptor,
        [GV_FRAME_ATTRS] = &gv__attrs__descriptor,
        [GV_FRAME_EPOCH] = &gv__epoch__descriptor,
        [GV_FRAME_SIDE_BAND] = &gv__side_band__descriptor,
        [GV_FRAME_GAP] = &gv__gap__descriptor,
        [GV_FRAME_HOTPLUG] = &gv__hotplug__descriptor,
        [GV_FRAME_LEDGER] = &gv__ledger__descriptor,
        [GV_FRAME_CLOCKS] = &gv__clocks__descriptor,
        [GV_FRAME_END] = &gv__end__descriptor,
        [GV_FRAME_FIRING] = &gv__firing__descriptor,
        [GV_FRAME_NAMES] = &gv__names__descriptor,
    };
    return type < GV_LENGTH(descriptors) ? descriptors[type] : NULL;
}

struct allowance {
    struct gv_arena *arena;
    size_t left;
};

static void *allocate(void *context, size_t size)
{
    struct allowance *allowance = context;
    if (size > allowance->left)
        return NULL;
    allowance->left -= size;
    return gv_arena_alloc(allowance->arena, size);
}

static void keep(void *context, void *memory)
{
}

static void *unpack(const ProtobufCMessageDescriptor *descriptor, struct gv_bytes packed,
                    struct gv_arena *arena)
{
    struct allowance allowance = {arena, MAX_UNPACKED};
    ProtobufCAllocator allocator = {allocate, keep, &allowance};
    return protobuf_c_message_unpack(descriptor, &allocator, packed.size, packed.data);
}

void *gv_message_read(const struct gv_frame *frame, const ProtobufCMessageDescriptor *descriptor,
                      struct gv_arena *arena, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer plain = {0};
    struct gv_bytes packed = frame->payload;
    if (frame->flags & GV_FRAME_COMPRESSED) {
        GV_AUTO(ZSTD_freeDCtx) ZSTD_DCtx *decompressor = gv_decompressor_new();
        if ((decompressor ? gv_decompress(decompressor, packed, &plain, error)
                          : gv_fail_memory(error)) < 0)
            return NULL;
        packed = gv_buffer_bytes(&plain);
    }
    void *message = unpack(descriptor, packed, arena);
    if (!message)
        gv_fail(error, "a frame does not hold a valid %s message", descriptor->short_name);
    return message;
}

void *gv_message_copy(const ProtobufCMessage *message, struct gv_arena *arena)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer packed = {0};
    gv_message_append(&packed, message);
    return packed.failed ? NULL : unpack(message->descriptor, gv_buffer_bytes(&packed), arena);
}

void *gv_message_new(const ProtobufCMessageDescriptor *descriptor, struct gv_arena *arena)
{
    void *message = gv_arena_alloc(arena, descriptor->sizeof_message);
    if (message)
        protobuf_c_message_init(descriptor, message);
    return message;
}

void *gv_message_add(void *elements, size_t *count, const ProtobufCMessageDescriptor *descriptor,
                     struct gv_arena *arena)
{
    void **array;
    memcpy(&array, elements, sizeof(array));
    /* The array is full whenever its count is a power of two. */
    if ((*count & (*count - 1)) == 0) {
        void **grown = gv_arena_alloc(arena, GV_MAX(*count * 2, 1) * sizeof(*grown));
        if (!grown)
            return NULL;
        if (*count)
            memcpy(grown, array, *count * sizeof(*grown));
        array = grown;
        memcpy(elements, &array, sizeof(array));
    }
    void *element = gv_message_new(descriptor, arena);
    if (element)
        array[(*count)++] = element;
    return element;
}

bool gv_message_set_text(char **field, const char *text, struct gv_arena *arena)
{
    size_t size = strlen(text) * 4 + 1;
    GV_AUTO(free) char *valid = gv_memory_checked(malloc(size));
    char *copy =
        valid ? gv_arena_string(arena, gv_text_escape(valid, size, text, SIZE_MAX, GV_TEXT_UTF8))
              : NULL;
    if (copy)
        *field = copy;
    return copy;
}

ProtobufCBinaryData gv_binary_of(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

Gv__Problem gv_problem_of(const struct gv_error *error)
{
    Gv__Problem problem = GV__PROBLEM__INIT;
    problem.cause = (char *)error->cause;
    problem.cure = (char *)error->cure;
    return problem;
}

bool gv_problem_set(Gv__Problem *problem, const struct gv_error *error, struct gv_arena *arena)
{
    return problem && gv_message_set_text(&problem->cause, error->cause, arena) &&
           gv_message_set_text(&problem->cure, error->cure, arena);
}

int gv_fail_problem(struct gv_error *error, const Gv__Problem *problem)
{
    gv_fail(error, "%s", problem->cause);
    return gv_cure(error, "%s", problem->cure);
}

struct gv_name gv_enum_name(const ProtobufCEnumDescriptor *descriptor, int value)
{
    const ProtobufCEnumValue *found = protobuf_c_enum_descriptor_get_value(descriptor, value);
    const char *text = found ? found->name : "other";
    struct gv_name name = {0};
    for (size_t i = 0; text[i] && i + 1 < sizeof(name.text); i++)
        name.text[i] = (char)tolower((unsigned char)text[i]);
    return name;
}
