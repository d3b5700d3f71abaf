#include "tools/engine/recording.h"

#include "common/log.h"

enum gv_recording_result gv_recording_run(const struct gv_recording *recording,
                                          struct gv_error *error)
{
    for (;;) {
        struct gv_frame frame;
        enum gv_input_result result =
            gv_link_next(recording->link, &frame, recording->idle_ms, error);
        if (result == GV_INPUT_END || result == GV_INPUT_ERROR)
            return GV_RECORDING_LINK_FAILED;
        if (result == GV_INPUT_FRAME) {
            if (recording->save(recording->context, &frame, error) < 0)
                return GV_RECORDING_SAVE_FAILED;
            gv_binaries_note(recording->binaries, &frame);
            if (frame.type == GV_FRAME_END)
                return GV_RECORDING_ENDED;
        } else if (result == GV_INPUT_DAMAGE) {
            if (recording->before_warning)
                recording->before_warning(recording->context);
            gv_log(GV_LOG_WARNING,
                   "a frame was damaged on the way; the rest of its epoch will be a gap");
        } else if (result == GV_INPUT_TIMEOUT) {
            recording->on_idle(recording->context);
        }
    }
}
