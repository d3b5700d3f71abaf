/* Prints the address and the flow of each instruction in a program's functions, as gaviald has it.
 */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/probes/code.h"

int main(int argc, char **argv)
{
    static const char *const flows[] = {"invalid", "next", "call", "jump", "indirect", "return"};
    struct gv_error error;
    GV_AUTO(gv_program_free) struct gv_program *program = gv_program_open(argv[1], &error);
    if (!program)
        return 1;
    gv_program_find_functions(program);
    GV_SCOPED(gv_code_clear) struct gv_code code = {.program = program};
    uint64_t done = 0;
    GV_EACH (function, &program->functions) {
        uint64_t at = function->start, end = at + function->size;
        if (at < done || function->thumb || !gv_code_read(&code, at, at, end))
            continue;
        for (struct gv_instruction found; at < end; at += found.size) {
            found = gv_code_decode(&code, at);
            printf("%" PRIx64 " %s %" PRIx64 "\n", at, flows[found.flow], found.target);
        }
        done = end;
    }
    return 0;
}
