"""The scenes. Those of one guest share its boot, and play in this order."""

from tests.corpus.held_out import HELD_OUT
from tests.corpus.scene import Fault, Scene
from tests.corpus.witnesses import cyclictest, gstreamer, redis_latency, steps
from tests.guest.spec import Spec

BOARD = Spec("arm64", icount=True,
             packages=("coreutils", "gstreamer1.0-plugins-base", "gstreamer1.0-tools", "make",
                       "python3", "redis-server", "rt-tests", "sqlite3"))
PREEMPT_RT = Spec("arm64", "6.12-rt", icount=True, packages=("rt-tests",))
# With two CPUs on one clock, this kernel spins for minutes as it boots.
ARMHF = Spec("armhf", icount=True, packages=("rt-tests",), kernel_arguments=("maxcpus=1",))
SYSTEMD = Spec("arm64", icount=True, systemd=True)

CYCLICTEST = "cyclictest -q -t 1 -i 4000 -l 350 --default-system"
GST = "env GST_DEBUG=GST_SCHEDULING:5 GST_DEBUG_NO_COLOR=1 gst-launch-1.0 -q"
GST_REGISTRY = "gst-inspect-1.0 fakesink >/dev/null"
VIDEO = (f"{GST} videotestsrc is-live=true num-buffers=100 ! "
         "video/x-raw,width=160,height=120,framerate=60/1 ! queue ! fakesink sync=true")
AUDIO = (f"{GST} audiotestsrc is-live=true num-buffers=170 samplesperbuffer=441 ! "
         "audioconvert ! volume volume=0.5 ! fakesink sync=true")
GST_THREADS = ("gst-launch-1.0", "*testsrc0:s*", "queue0:src")
REDIS = "redis-server --save '' --enable-debug-command yes --loglevel warning"
PINGS = "redis-cli --latency --raw -i 1.4"
GATEWAY = "python3 /usr/local/bin/gateway.py"
MAKE = "make -f /usr/local/bin/steps.mk"
CONTROL = ("control",)
RT_RUNTIME = "/proc/sys/kernel/sched_rt_runtime_us"
OSNOISE = """cd /sys/kernel/tracing; [ -e osnoise ] || { mount -t tracefs none .; cd "$PWD"; }
    echo 1 >osnoise/cpus; echo 10000000 >osnoise/period_us; echo 100000 >osnoise/runtime_us
    echo OSNOISE_IRQ_DISABLE >osnoise/options"""
UNIT = """printf '[Service]\\nExecStart=/usr/local/bin/paced %s\\nCPUAffinity=1\\n%s\\n' \\
    'timerfd nothing 0' "StandardOutput=append:$PWD/log" >/run/systemd/system/control.service
    taskset -p 2 1 >/dev/null; systemctl start control; sleep 0.5"""

SCENES = {
    # GStreamer
    "gstreamer-hog": Scene(
        BOARD, Fault(GST_THREADS, "cpu", ("modem",)), debian=True, witness=gstreamer,
        before=f"{GST_REGISTRY}; {VIDEO} & sleep 0.4",
        during="sleep 0.6; plant hog modem 50 150; sleep 0.4", after="wait"),
    "gstreamer-quota": Scene(
        BOARD, Fault(GST_THREADS, "throttled", name="*media"), debian=True, witness=gstreamer,
        before=f"{GST_REGISTRY}; mkdir $CGROUPS/media", command=f"within media {AUDIO}",
        during="sleep 0.8; fault hold 0.5 $CGROUPS/media/cpu.max '1000 250000' max"),
    "gstreamer-healthy": Scene(
        BOARD, None, debian=True, witness=gstreamer, bears_ms=50, before=GST_REGISTRY,
        command=VIDEO),

    # redis
    "redis-keys": Scene(
        BOARD, Fault(("redis-cli",), "running", ("redis-server",)), debian=True,
        witness=redis_latency, command=PINGS,
        before=f"{REDIS} & await_redis; redis-cli debug populate 120000; "
        "ln -s /usr/bin/redis-cli admin; sleep 1",
        during="sleep 0.7; fault ./admin keys '*session*'"),
    "redis-stopped": Scene(
        BOARD, Fault(("redis-cli", "redis-server"), "stop"), debian=True, witness=redis_latency,
        before=f"{REDIS} & server=$!; await_redis; {PINGS} & client=$!; sleep 0.2",
        during="sleep 0.5; fault suspend_for 0.25 $server; sleep 0.3", after="wait $client"),
    "redis-client-leaves": Scene(
        BOARD, None, debian=True, witness=redis_latency, before=f"{REDIS} & await_redis",
        during="redis-cli --latency --raw -i 1; sleep 0.8"),

    # cyclictest
    "cyclictest-recurring-hog": Scene(
        BOARD, Fault(("cyclictest",), "cpu", ("watchdog-app",)), debian=True, witness=cyclictest,
        command=f"{CYCLICTEST} -p 40",
        during="for _ in 1 2 3 4; do sleep 0.23; plant hog watchdog-app 60 60; done"),
    "cyclictest-timer-storm": Scene(
        BOARD, Fault(("cyclictest",), "irq", name="arch_timer"), debian=True, witness=cyclictest,
        options="-m 64M",  # so that the daemon sleeps through it
        before="plant timers 30000 1700 & sleep 1", command=f"{CYCLICTEST} -p 80"),
    "cyclictest-irqs-off": Scene(
        PREEMPT_RT, Fault(("cyclictest",), "irqs_off", ("osnoise/1",)), debian=True,
        witness=cyclictest, before=f"({OSNOISE}); {CYCLICTEST} -p 80 & sleep 0.1",
        during="sleep 0.5; fault hold 0.15 /sys/kernel/tracing/current_tracer osnoise nop; "
        "sleep 0.4", after="wait"),
    "cyclictest-rt-healthy": Scene(
        PREEMPT_RT, None, debian=True, witness=cyclictest, bears_ms=4,
        command=f"{CYCLICTEST} -p 80", during="sleep 0.4; plant hog logrotate 0 100 >/dev/null"),
    "cyclictest-armhf-hog": Scene(
        ARMHF, Fault(("cyclictest",), "cpu", ("can-reader",)), debian=True, witness=cyclictest,
        before=f"{CYCLICTEST} -p 40 & sleep 0.1",
        during="sleep 0.6; plant hog can-reader 70 90; sleep 0.4", after="wait"),

    # make
    "make-hog": Scene(
        BOARD, Fault(("make", "sh", "head", "sha256sum", "plant"), "cpu", ("flasher",)),
        debian=True, witness=steps, bears_ms=100, command=MAKE,
        during="sleep 0.2; plant hog flasher 20 250"),
    "make-jobs": Scene(BOARD, None, debian=True, witness=steps, bears_ms=100,
                       command=f"{MAKE} -j4"),

    # Python
    "python-gil": Scene(
        BOARD, Fault(("python3",), "lock", ("report",)), debian=True, command=f"{GATEWAY} gil"),
    "python-flock": Scene(
        BOARD, Fault(("python3",), "lock", ("backup",)), debian=True,
        before=f"{GATEWAY} flock & sleep 0.3",
        during="sleep 0.5; flock -F readings plant hog backup 0 180; sleep 0.4", after="wait"),
    "python-lull": Scene(BOARD, None, debian=True, command=f"{GATEWAY} lull"),

    # systemd
    "systemd-freeze": Scene(
        SYSTEMD, Fault(CONTROL, "freeze"), debian=True, before=UNIT,
        # As `systemctl freeze` does, which needs a D-Bus that this guest lacks.
        during="sleep 0.6; fault hold 0.2 $CGROUPS/system.slice/control.service/cgroup.freeze 1 0; "
        "sleep 0.5", after="systemctl stop control"),
    "systemd-healthy": Scene(
        SYSTEMD, None, debian=True, before=UNIT,
        during="sleep 0.5; systemctl status control >/dev/null; sleep 0.9",
        after="systemctl stop control"),

    # Other languages and C libraries
    "go-fair-hogs": Scene(
        BOARD, Fault(("telemetry",), "cpu", ("encoder",)), command="telemetry",
        during="sleep 0.6; plant hog encoder 0 300 24"),
    "go-healthy": Scene(BOARD, None, command="telemetry"),
    "rust-channel-mutex": Scene(BOARD, Fault(("mix",), "lock", ("saver",)), command="mixer"),
    "musl-condvar-hog": Scene(
        BOARD, Fault(CONTROL, "cpu", ("modem",)),
        before="paced-musl condvar nothing 30 150 & sleep 0.1",
        during="sleep 0.6; plant hog modem 50 100; sleep 0.5", after="wait"),
    "musl-semaphore-spike": Scene(
        BOARD, Fault(CONTROL, "running"), command="paced-musl semaphore spike 30 140"),
    "condvar-slows-down": Scene(BOARD, None, bears_ms=10,
                                command="paced condvar slow-down 30 95"),
    "armhf-socket-mutex": Scene(
        ARMHF, Fault(CONTROL, "lock", ("saver",)), command="paced socket mutex 0 140"),
    "compat-mutex": Scene(
        BOARD, Fault(CONTROL, "lock", ("saver",)), command="paced-32 condvar mutex 30 130"),

    # Locks, the scheduler and memory
    "timerfd-rwlock-inversion": Scene(
        BOARD, Fault(CONTROL, "inversion", ("compressor",)),
        before="paced timerfd rwlock 60 150 & sleep 0.1", during="sleep 1.3", after="wait"),
    "poll-mmap-lock": Scene(
        BOARD, Fault(CONTROL, "lock", ("loader",)),
        before="paced poll mmap 50 150 & sleep 0.1", during="sleep 1.3", after="wait"),
    "pipe-deadlock": Scene(
        BOARD, Fault(("control", "logger"), "lock", ("control", "logger")),
        before="paced pipe deadlock 0 & sleep 0.1", during="sleep 1", after="kill $!; wait"),
    "deadline-overrun": Scene(
        # Only without admission control may such a thread be pinned.
        BOARD, Fault(CONTROL, "throttled"), before=f"echo -1 >{RT_RUNTIME}",
        command="paced deadline overrun 0 130", after=f"echo 950000 >{RT_RUNTIME}"),
    "timerfd-memory-high": Scene(
        BOARD, Fault(CONTROL, "reclaim"),
        before="app=$CGROUPS/app; mkdir $app; within app paced timerfd allocate 0 & job=$!; "
        "sleep 0.3",
        during="sleep 0.6; fault hold 0.25 $app/memory.high $(($(cat $app/memory.current) - "
        "500000)) max; sleep 0.6", after="kill $job; wait"),
    "threaded-irq-starved": Scene(
        PREEMPT_RT, Fault(("control", "irq/*"), "cpu", ("motion",)),
        before="disk=$(basename $(readlink /sys/block/vda/device)); "
        "irq=$(grep $disk /proc/interrupts | cut -d: -f1 | xargs); "
        "echo 2 >/proc/irq/$irq/smp_affinity",
        command="paced sleep read-disk 90 120", during="sleep 0.6; plant hog motion 70 250"),
    "timerfd-ktimers-starved": Scene(
        # On PREEMPT_RT a timerfd expires in a thread of the lowest real-time priority.
        PREEMPT_RT, Fault(CONTROL, "cpu", ("motion",)),
        before="paced timerfd nothing 90 150 & sleep 0.1",
        during="sleep 0.6; plant hog motion 20 120; sleep 0.5", after="wait"),

    # The disk. These come last, since its journal is written seconds later.
    "signal-major-faults": Scene(
        BOARD, Fault(CONTROL, "major_fault"),
        command="within player paced signal cold-pages 40 120",
        before="dd if=/dev/zero of=/mnt/samples bs=1M count=1 oflag=direct status=none; sync; "
        "limit_disk player riops=30"),
    "redis-fsync": Scene(
        BOARD, Fault(("redis-server", "redis-cli", "writer"), "disk|writeback"), debian=True,
        witness=redis_latency,
        before=f"limit_disk store wbps=max; within store {REDIS} --dir /mnt --appendonly yes "
        "--appendfsync always & await_redis; sync; ln -s /usr/bin/redis-cli writer; "
        f"head -c 300000 /dev/zero >value; limit_disk store wbps=1000000; {PINGS} & client=$!; "
        "sleep 0.1",
        during="sleep 0.5; fault ./writer -x set firmware <value; sleep 0.3",
        after="wait $client"),

    **HELD_OUT,
}
