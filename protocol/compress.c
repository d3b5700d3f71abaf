#include "protocol/compress.h"

#include "common/cursor.h"
#include "protocol/frame.h"

enum {
    MAX_WINDOW_LOG = 23,
};

ZSTD_CCtx *gv_compressor_new(int window_log)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (!compressor)
        return NULL;
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_windowLog, window_log);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, window_log - 4);
    return compressor;
}

int gv_compress(ZSTD_CCtx *compressor, struct gv_bytes plain, ZSTD_EndDirective then,
                struct gv_buffer *out, struct gv_error *error)
{
    ZSTD_inBuffer input = {plain.data, plain.size, 0};
    size_t unflushed = 0;
    do {
        if (!gv_buffer_reserve(out, ZSTD_compressBound(input.size - input.pos) + unflushed))
            return gv_fail_memory(error);
        ZSTD_outBuffer output = {out->data, out->capacity, out->size};
        unflushed = ZSTD_compressStream2(compressor, &output, &input, then);
        if (ZSTD_isError(unflushed))
            return gv_fail(error, "cannot compress: %s", ZSTD_getErrorName(unflushed));
        out->size = output.pos;
    } while (input.pos < input.size || (then != ZSTD_e_continue && unflushed));
    return 0;
}

ZSTD_DCtx *gv_decompressor_new(void)
{
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    if (decompressor)
        ZSTD_DCtx_setParameter(decompressor, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    return decompressor;
}

int gv_decompress(ZSTD_DCtx *decompressor, struct gv_bytes payload, struct gv_buffer *plain,
                  struct gv_error *error)
{
    struct gv_cursor cursor = gv_cursor_over(payload.data, payload.size);
    size_t size = gv_cursor_bounded(&cursor, GV_MAX_PAYLOAD);
    if (cursor.failed)
        return gv_fail(error, "a frame claims more than the limit of %zu bytes", GV_MAX_PAYLOAD);
    plain->size = 0;
    if (!gv_buffer_reserve(plain, size + 1))
        return gv_fail_memory(error);

    /* One byte of spare room shows a frame that holds more than it claims. */
    ZSTD_inBuffer input = {cursor.at, gv_cursor_left(&cursor), 0};
    ZSTD_outBuffer output = {plain->data, size + 1, 0};
    while (input.pos < input.size && output.pos <= size) {
        size_t result = ZSTD_decompressStream(decompressor, &output, &input);
        if (ZSTD_isError(result))
            return gv_fail(error, "cannot decompress a frame: %s", ZSTD_getErrorName(result));
    }
    if (output.pos != size)
        return gv_fail(error, "a frame does not hold the %zu bytes that it claims", size);
    plain->size = size;
    return 0;
}
