/* Frames whose payload is a protobuf message. */
#pragma once

#include "common/arena.h"
#include "protocol/capture.pb-c.h"
#include "protocol/control.pb-c.h"
#include "protocol/frame.h"
#include "protocol/names.pb-c.h"

/* Appends a frame that holds `message`, compressed if that is worth while. */
int gv_message_write(struct gv_buffer *out, uint8_t type, uint64_t sequence,
                     const ProtobufCMessage *message, struct gv_error *error);
/* The same, for a message that is packed already. */
int gv_message_write_packed(struct gv_buffer *out, uint8_t type, uint64_t sequence,
                            struct gv_bytes packed, struct gv_error *error);

/* Appends one element of a repeated field, so that a long message needs no array of them. */
void gv_message_append_field(struct gv_buffer *packed, uint32_t field,
                             const ProtobufCMessage *element);
void gv_message_append(struct gv_buffer *packed, const ProtobufCMessage *message);

/* The message that a capture's frame of this type holds, or NULL. */
const ProtobufCMessageDescriptor *gv_frame_descriptor(uint8_t type);

/* Returns the frame's message, which lives in `arena`, or NULL. */
void *gv_message_read(const struct gv_frame *frame, const ProtobufCMessageDescriptor *descriptor,
                      struct gv_arena *arena, struct gv_error *error);

/* Returns a deep copy, or an empty message, in `arena`; NULL when out of memory. */
void *gv_message_copy(const ProtobufCMessage *message, struct gv_arena *arena);
void *gv_message_new(const ProtobufCMessageDescriptor *descriptor, struct gv_arena *arena);

/* Adds an empty element to a repeated field that lives in `arena`, and returns it or NULL. */
#define GV_MESSAGE_ADD(message, field, descriptor, arena) \
    gv_message_add(&(message)->field, &(message)->n_##field, descriptor, arena)
void *gv_message_add(void *elements, size_t *count, const ProtobufCMessageDescriptor *descriptor,
                     struct gv_arena *arena);

/* Sets a string field to a copy of `text`, made valid UTF-8. False when out of memory. */
bool gv_message_set_text(char **field, const char *text, struct gv_arena *arena);

/* Borrows the bytes of a C string. */
ProtobufCBinaryData gv_binary_of(const char *text);

/* An error as a message, which borrows its text, and back. */
Gv__Problem gv_problem_of(const struct gv_error *error);
int gv_fail_problem(struct gv_error *error, const Gv__Problem *problem);
/* Copies an error's text into a message. False when out of memory, or if `problem` is NULL. */
bool gv_problem_set(Gv__Problem *problem, const struct gv_error *error, struct gv_arena *arena);

/* The name of an enum's value as users see it, such as "buffer_full"; "other" if unknown. */
struct gv_name {
    char text[32];
};
struct gv_name gv_enum_name(const ProtobufCEnumDescriptor *descriptor, int value);
