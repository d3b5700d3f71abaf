/* random-capture SEED STEPS: writes that capture of tests/support/random_capture.h. */
#include "tests/support/random_capture.h"

#include "tests/support/builder.h"

int main(int argc, char **argv)
{
    GV_MUST(argc == 3);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    gv_random_capture(strtoull(argv[1], NULL, 10), strtoul(argv[2], NULL, 10), &out);
    return fwrite(out.data, 1, out.size, stdout) != out.size;
}
