/* ftrace's text, as tracefs and as trace-cmd print it. */
#include <zlib.h>

#include "tests/fuzz/harness.h"

static const char of_tracefs[] =
    "# tracer: nop\n"
    "# entries-in-buffer/entries-written: 12/20   #P:2\n"
    " app-7 (    7) [000] d..2. 5.000001: sched_switch: prev_comm=app prev_pid=7 prev_prio=120 "
    "prev_state=D|K ==> next_comm=a b next_pid=8 next_prio=9\n"
    "##### CPU 1 buffer started ####\n"
    " <idle>-0 (-------) [001] d.h1. 5.000002: irq_handler_entry: irq=3 name=eth0\n"
    " <idle>-0 [001] dNh2. 5.000003: sched_waking: comm=app pid=7 prio=120 target_cpu=000\n"
    " <idle>-0 [001] d.h1. 5.000004: irq_handler_exit: irq=3 ret=handled\n"
    " a b-8 [000] ..... 5.000005: tracing_mark_write: B|7|draw\n"
    " a b-8 [000] ..... 5.000006: tracing_mark_write: C|7|depth|1.5\n"
    " a b-8 [000] ..... 5.000007: task_newtask: pid=9 comm=x clone_flags=10f00 oom_score_adj=0\n"
    " a b-8 [000] ..... 5.000008: sched_process_exec: filename=/bin/y pid=8 old_pid=8\n"
    " a b-8 [000] ..... 5.000009: sys_futex(uaddr: 10, op: 80, val: 2, utime: 0)\n"
    " a b-8 [000] ..... 5.000010: sys_enter: NR 98 (1, 2, 3, 4, 5, 6)\n"
    " a b-8 [000] ..... 5.000011: tracing_mark_write: E\n"
    "CPU:0 [LOST 3 EVENTS]\n"
    " a b-8 [000] ..... 5.000012: hrtimer_start: hrtimer=0a function=f expires=9 softexpires=8 "
    "mode=REL\n"
    " a b-8 [000] ..... 5.000013: sched_process_exit: comm=y pid=8 prio=120\r\n";

static const char of_trace_cmd[] =
    "cpus=2\n"
    "             app-7 [000] 5.000000001: sched_switch: app:7 [120] S ==> a:b:8 [9]\n"
    "second:      <idle>-0 [001] 5.000000002: sched_wakeup: app:7 [120] success=1 CPU:000\n"
    "CPU:1 [4 EVENTS DROPPED]\n"
    "             a:b-8 [000] 5.000000003: bprint: f: S|7|load|4\n"
    "             a:b-8 [000] 5.000000004: funcgraph_entry:          |  outer() {\n"
    "             a:b-8 [000] 5.000000005: funcgraph_entry: + 1.5 us |    inner();\n"
    "             a:b-8 [000] 5.000002006: funcgraph_exit:    2.0 us |  }\n"
    "             a:b-8 [000] 5.000002007: vendor: cpu=1 path=/a b load=-2";

static const char graph[] = "# tracer: function_graph\n"
                            " 5.000001 |  1)  ls-7  |  d..1. |            |  outer() {\n"
                            " 5.000002 |  1)  ls-7  |   0.500 us |    inner();\n"
                            " 5.000003 |  1)  ls-7  |            |    /* a mark */\n"
                            " 5.000004 |  1)  ls-7  | ! 3.000 us |  } /* outer */\n";

static void add_gzipped(struct gv_buffer *seed, const char *text)
{
    z_stream stream = {.next_in = (Bytef *)text, .avail_in = (uInt)strlen(text)};
    GV_MUST(deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    GV_MUST(gv_buffer_reserve(seed, stream.avail_out));
    stream.next_out = seed->data;
    GV_MUST(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    seed->size = stream.total_out;
    deflateEnd(&stream);
}

static void sow(struct gv_seeds *seeds)
{
    gv_seeds_add_text(seeds, of_tracefs);
    gv_seeds_add_text(seeds, of_trace_cmd);
    gv_seeds_add_text(seeds, graph);
    add_gzipped(gv_seeds_add(seeds), of_trace_cmd);
}

const struct gv_harness gv_fuzz_trace_text = {"trace_text", gv_fuzz_read, sow};
