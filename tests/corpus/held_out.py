"""Scenes that were written after the rules of `why` were settled, and without sight of them."""

import shlex
from functools import partial

from tests.corpus.scene import Fault, Scene
from tests.corpus.witnesses import ab, sqlite, stamps, steps
from tests.guest.spec import Spec

GATEWAY = Spec("arm64", icount=True,
               packages=("apache2-utils", "coreutils", "iputils-ping", "lighttpd", "memcached",
                         "mosquitto", "mosquitto-clients", "perl", "rt-tests", "sqlite3", "tar",
                         "xz-utils"))

LIBC = "/usr/lib/aarch64-linux-gnu/libc.so.6"
LIGHTTPD = """head -c 200000 /dev/zero >page
    printf 'server.document-root="%s"\\nserver.bind="127.0.0.1"\\n' $PWD >web.conf
    lighttpd -D -f web.conf & await_port 80"""
# With one request at a time, a stall between two would go unseen.
AB = "ab -q -t 1 -c 4"
PAGE = "http://127.0.0.1/page"
BROKER_CONF = ("printf 'listener 1883 127.0.0.1\\nallow_anonymous true\\nset_tcp_nodelay true\\n"
               "user root\\n' >mqtt.conf")
BROKER = "mosquitto -c mqtt.conf"
SUBSCRIBE = "mosquitto_sub -h 127.0.0.1 -t '#' -F '[%U]'"
PUBLISH = "mosquitto_pub -h 127.0.0.1 --nodelay -m 21.5 --repeat-delay 0.01"
MEMCACHED = "memcached -u root -l 127.0.0.1 -t 2"
CACHE_THREADS = ("dashboard", "memcached", "mc-worker")
ARCHIVE = ("tar -cP --checkpoint=4 --checkpoint-action=exec='echo step $(plant now) >&2' "
           f"{LIBC} | xz -1 >backup.txz")
ROWS = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < {}) "
        "select {} from n")

scene = partial(Scene, GATEWAY, debian=True, held_out=True)


def script(lines: str) -> str:
    return "sh -c " + shlex.quote(f". /usr/local/bin/stage.sh; {lines}")


HELD_OUT = {
    # Servers and their clients
    "lighttpd-real-time-xz": scene(
        Fault(("ab", "lighttpd"), "cpu", ("xz",)), witness=ab, bears_ms=100,
        before=f"{LIGHTTPD}; head -c 600000 {LIBC} >core", command=f"{AB} {PAGE}",
        during="sleep 0.4; fault chrt -f 10 xz -1 core"),
    "lighttpd-load-test": scene(
        None, witness=ab, bears_ms=100, before=LIGHTTPD, command=f"{AB} {PAGE}"),
    "mosquitto-log-pipe-full": scene(
        Fault(("mosquitto", "mosquitto_sub"), "running", ("logship",)), witness=stamps,
        bears_ms=100,
        before=f"{BROKER_CONF}; mkfifo pipe; services.pl logship <pipe & {BROKER} -v 2>pipe & "
        f"await_port 1883; {SUBSCRIBE} & sleep 0.3",
        during=f"{PUBLISH} --repeat 140 -t $(printf %0800d 0)"),
    "mosquitto-frozen": scene(
        Fault(("mosquitto", "mosquitto_sub", "mosquitto_pub"), "freeze"), witness=stamps,
        bears_ms=100,
        before=f"{BROKER_CONF}; mkdir $CGROUPS/broker; within broker {BROKER} & await_port 1883; "
        f"{SUBSCRIBE} & sleep 0.1; {PUBLISH} --repeat 200 -q 1 -t speed & sleep 0.2",
        during="sleep 0.6; fault hold 0.3 $CGROUPS/broker/cgroup.freeze 1 0; sleep 0.5"),
    "mosquitto-bursts": scene(
        None, before=f"{BROKER_CONF}; {BROKER} & await_port 1883; {SUBSCRIBE} >got & sleep 0.2",
        bears_ms=100,
        during="for pause in 0.4 0.05 0.7 0.2; do for _ in 1 2 3 4 5 6; do "
        "timed mosquitto_pub -h 127.0.0.1 --nodelay -q 1 -t door -m open --repeat 10; done; "
        "sleep $pause; done"),
    "memcached-shared-quota": scene(
        Fault(CACHE_THREADS, "throttled", name="*cache"), bears_ms=100,
        before="mkdir $CGROUPS/cache; echo 60000 400000 >$CGROUPS/cache/cpu.max; "
        f"within cache {MEMCACHED} & await_port 11211; sleep 0.5",
        command="services.pl dashboard",
        during="sleep 0.7; (within cache plant hog indexer 0 400)"),
    "memcached-inversion": scene(
        Fault(CACHE_THREADS, "cpu|inversion", ("camera",)),
        before=f"{MEMCACHED} & await_port 11211; chrt -f 60 services.pl dashboard & client=$!; "
        "sleep 0.2",
        during="sleep 0.5; plant hog camera 30 200; sleep 0.4", after="wait $client"),
    "ping-equal-priority": scene(
        Fault(("ping",), "cpu", ("md5sum",)), witness=stamps, bears_ms=60,
        before="truncate -s 24M image; chrt -f 50 ping -D -n -i 0.02 -c 80 127.0.0.1 & sleep 0.1",
        during="sleep 0.6; fault chrt -f 50 md5sum image; sleep 0.4", after="wait"),

    # Pipelines and scripts
    "tar-xz-stopped": scene(
        Fault(("tar", "xz"), "stop"), witness=steps, bears_ms=150,
        during=f"{ARCHIVE} & sleep 0.2; fault suspend_for 0.4 $!; wait"),
    "tar-xz-healthy": scene(None, witness=steps, bears_ms=150, command=script(ARCHIVE)),
    "script-lock-holder-sleeps": scene(
        Fault(("sh", "flock"), "lock", ("updater",)), bears_ms=100,
        before="cp /usr/bin/sleep updater",
        command=script("for _ in $(seq 25); do timed flock lock date; sleep 0.03; done"),
        during="sleep 0.5; fault flock -F lock ./updater 0.4"),
    "script-provisioning": scene(
        None, bears_ms=150, command=script(
            f"timed cp {LIBC} image; timed sha256sum image; sleep 0.3; "
            "for i in $(seq 12); do timed sed -n ${i}p /etc/passwd; done; sleep 0.05; "
            "timed find /usr/share/perl -name none; sleep 0.5; timed perl -MPOSIX -e 1; "
            "timed tar -cf settings.tar -C / etc; timed xz -0 settings.tar")),

    # Perl
    "perl-backtracking": scene(
        Fault(("parser",), "running"), before="services.pl parser & sleep 0.2", during="sleep 1.4",
        after="wait"),
    "perl-helper-in-loop": scene(
        Fault(("supervisor",), "running", ("sha256sum",)), before="truncate -s 8M image",
        command="services.pl supervisor"),

    # SQLite and the disk
    "sqlite-busy": scene(
        Fault(("sqlite3",), "lock", ("migrate",)), witness=sqlite, bears_ms=100,
        before="sqlite3 db 'create table t(v)'; ln -s /usr/bin/sqlite3 migrate; "
        "perl -e '$| = 1; print qq(.timeout 5000\\n.timer on\\n); for (1 .. 70) { "
        "print qq(insert into t values(1);\\n); select undef, undef, undef, 0.02 }' | sqlite3 db & "
        "sleep 0.1",
        during="sleep 0.5; fault ./migrate db '.timeout 1000' 'begin exclusive' "
        f"'{ROWS.format(200000, 'sum(i)')}' commit; sleep 0.5", after="wait"),
    "sqlite-write-bursts": scene(
        None, bears_ms=150, before="sqlite3 /mnt/events 'create table t(v)'; sync",
        command=script(
            "for burst in 20:0.1 400:0.4 5:0.02 900:0.3 60:0.05 200:0.1; do timed sqlite3 "
            f"/mnt/events \"insert into t {ROWS.format('${burst%:*}', 'randomblob(500)')}\"; "
            "sleep ${burst#*:}; done")),
    "sqlite-cold-cache": scene(
        Fault(("sh", "sqlite3"), "disk"), bears_ms=100,
        before=f"sqlite3 /mnt/map 'create table t as {ROWS.format(1000, 'randomblob(1000) v')}'; "
        "sync; limit_disk maps rbps=2000000",
        command="within maps " + script(
            "ask() { timed sqlite3 /mnt/map 'select count(v) from t'; }; "
            "for i in $(seq 16); do if [ $i = 10 ]; then "
            "dd if=/mnt/map iflag=nocache count=0 status=none; fault ask; else ask; fi; "
            "sleep 0.04; done")),
    "script-slow-flash": scene(
        Fault(("sh", "dd"), "disk|writeback"), bears_ms=150,
        before="sync; limit_disk update wbps=2000000",
        command="within update " + script(
            f"timed cp {LIBC} image; timed md5sum image; timed cmp image {LIBC}; "
            "fault timed dd if=image of=/mnt/slot bs=64k count=16 conv=fsync status=none; "
            "timed md5sum /mnt/slot; timed rm image")),
    "perl-file-system-frozen": scene(
        Fault(("datalogger",), "lock", ("fsfreeze",)), bears_ms=100,
        before="sync; services.pl datalogger & sleep 0.2",
        during="snapshot() { fsfreeze -f /mnt; sleep 0.3; fsfreeze -u /mnt; }; "
        "sleep 0.5; fault snapshot; sleep 0.4", after="wait"),
}
